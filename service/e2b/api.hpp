#pragma once

#include "service/api/call.hpp"

// E2B has two servers: one manages sandboxes, and one in each sandbox, envd, has its processes and files. One port
// serves both here. A sandbox is a session, and a command is a run in it.

namespace postern::e2b {

// As serve_api. The API key is the worker's token.
Awaitable<std::string> serve(Exchange& exchange, WorkerContext& worker, const std::string& token);

Reply error_reply(int status, const std::string& message);

}  // namespace postern::e2b
