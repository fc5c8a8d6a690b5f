#pragma once

#include "runner/spec/launcher.hpp"

namespace postern::mcp {

// Makes the run a session, with what the tools need.
void plan_session(RunSpec& spec);

// Serves MCP on our standard input and output, and attends to the sandbox. That ends when the input has ended and
// all calls are answered, or on a signal. `rules` are as for Tools.
RunResult serve_until_exit(Sandbox& sandbox, const RunSpec& spec, std::vector<std::string> rules,
                           const Fd& signals);

}  // namespace postern::mcp
