#pragma once

#include "service/api/call.hpp"

namespace postern {

// Starts a session, unless the caller hangs up first.
Awaitable<SessionReport> start_session(const Call& call, StartSession request);

}  // namespace postern
