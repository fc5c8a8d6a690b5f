#pragma once

#include "tools/cli/mcp/json_rpc.hpp"
#include "tools/cli/mcp/tools.hpp"

// What MCP's requests get. Up to the revision 2025-11-25 a client begins with `initialize`. From 2026-07-28 on,
// each request names its revision instead. No response depends on an earlier request. There is no I/O here.

namespace postern::mcp {

// Why a request cannot be served. The others take only those that can.
std::optional<Failure> find_failure(const Message& request);

// The notification that has to come before the response. Mostly empty.
std::string notification_for(const Message& request);

// For any request but `tools/call`.
std::string response_to(const Message& request, const Tools& tools);

std::string response_to_call(const Message& request, const ToolResult& result);

}  // namespace postern::mcp
