#pragma once

#include "service/api/supervisor_call.hpp"
#include "service/preview/router_process.hpp"

namespace postern {

// Services as the supervisor hands them out, for `router`. Each dial takes one of the supervisor's threads, so only
// a few go on at once for any one service. The others wait their turn.
Dialer dial_through_supervisor(const SupervisorLink& link, const std::optional<RouterProcess>& router);

}  // namespace postern
