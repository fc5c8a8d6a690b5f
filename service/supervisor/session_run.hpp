#pragma once

#include "service/supervisor/session.hpp"

namespace postern {

// Starts a run's process in a session. To the run it looks like a sandbox of its own: that ends with the process,
// keeps the run's deadline, and when it is cancelled or destroyed kills the process's descendants and nothing else.
std::unique_ptr<Sandbox> launch_in(SandboxSession& session, const RunSpec& spec);

}  // namespace postern
