#pragma once

#include <string>

#include "runner/worker/order.hpp"

namespace postern {

// Reads one request, checks its token, and has its route respond. Whatever is refused gets a JSON error.
// Throws PeerGone if there is no request, or nobody left to answer.
void serve_request(Exchange& exchange, const SupervisorLink& supervisor, const std::string& token,
                   Deadline head_deadline);

}  // namespace postern
