#include "tools/cli/mcp/methods.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>

#include "base/json.hpp"
#include "base/text.hpp"

namespace postern::mcp {
namespace {

namespace json = boost::json;

constexpr std::string_view stateless_version = "2026-07-28";
constexpr std::array<std::string_view, 4> handshake_versions{"2025-11-25", "2025-06-18", "2025-03-26",
                                                             "2024-11-05"};
constexpr const char* version_pointer = "/_meta/io.modelcontextprotocol~1protocolVersion";
constexpr const char* capabilities_pointer = "/_meta/io.modelcontextprotocol~1clientCapabilities";

constexpr const char* server_info = R"({"name":"postern","version":")" POSTERN_VERSION R"("})";
// The next server that a client starts may have other rules, or be another release.
constexpr const char* not_to_be_cached = R"("ttlMs":0,"cacheScope":"private")";

bool has_handshake(std::string_view version) { return std::ranges::count(handshake_versions, version) != 0; }

bool is_stateless(const Message& request) {
  return text_at(request.parameters, version_pointer) == stateless_version;
}

std::string all_versions() {
  json::array versions{stateless_version};
  for (const std::string_view version : handshake_versions) versions.emplace_back(version);
  return json::serialize(versions);
}

std::optional<Failure> check_revision(const Message& request) {
  const std::string version = text_at(request.parameters, version_pointer);
  if (!version.empty() && version != stateless_version && !has_handshake(version)) {
    return Failure{Fault::unsupported_version, "the protocol version " + quote(version) + " is not supported",
                   fmt::format(R"({{"supported":{},"requested":{}}})", all_versions(), json_string(version))};
  }
  const bool has_capabilities = value_at(request.parameters, capabilities_pointer).is_object();
  const bool needs_both = request.method == "server/discover" || request.method == "subscriptions/listen" ||
                          is_stateless(request) || (version.empty() && has_capabilities);
  if (!needs_both || (is_stateless(request) && has_capabilities)) return std::nullopt;
  return Failure{
      Fault::invalid_params,
      fmt::format("_meta must have the protocol version {} and the client's capabilities", stateless_version)};
}

std::optional<Failure> check_call(const json::value& parameters) {
  const std::string name = text_at(parameters, "/name");
  const json::value& arguments = value_at(parameters, "/arguments");
  if (!Tools::has(name)) return Failure{Fault::invalid_params, "there is no tool " + quote(name)};
  if (!arguments.is_null() && !arguments.is_object())
    return Failure{Fault::invalid_params, "the arguments must be an object"};
  return std::nullopt;
}

std::string subscription_of(const Message& request) {
  return R"("io.modelcontextprotocol/subscriptionId":)" + json::serialize(request.id);
}

// `members` are those of the result, without its braces.
std::string respond(const Message& request, const std::string& members) {
  if (!is_stateless(request)) return result_response(request.id, '{' + members + '}');
  const std::string subscription = request.method == "subscriptions/listen" ? subscription_of(request) + ',' : "";
  return result_response(
      request.id,
      fmt::format(R"({{{}{}"resultType":"complete","_meta":{{{}"io.modelcontextprotocol/serverInfo":{}}}}})",
                  members, members.empty() ? "" : ",", subscription, server_info));
}

std::string describe_server(const Tools& tools) {
  return R"("capabilities":{"tools":{}},"instructions":)" + json_string(tools.instructions());
}

}  // namespace

std::optional<Failure> find_failure(const Message& request) {
  if (std::optional<Failure> failure = check_revision(request)) return failure;
  const std::string& method = request.method;
  if (method == "tools/call") return check_call(request.parameters);
  if (method == "tools/list") {
    if (text_at(request.parameters, "/cursor").empty()) return std::nullopt;
    return Failure{Fault::invalid_params, "the list has one page, so there is no such cursor"};
  }
  const bool is_known = is_stateless(request) ? method == "server/discover" || method == "subscriptions/listen"
                                              : method == "initialize" || method == "ping";
  if (is_known) return std::nullopt;
  return Failure{Fault::method_not_found, "there is no method " + quote(method)};
}

// Nothing that a client could listen for ever changes, so a subscription is to nothing, and ends at once.
std::string notification_for(const Message& request) {
  if (request.method != "subscriptions/listen") return {};
  return fmt::format(
      R"({{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{{"_meta":{{{}}},"notifications":{{}}}}}})",
      subscription_of(request));
}

std::string response_to(const Message& request, const Tools& tools) {
  if (request.method == "initialize") {
    const std::string wanted = text_at(request.parameters, "/protocolVersion");
    return respond(request, fmt::format(R"("protocolVersion":"{}","serverInfo":{},{})",
                                        has_handshake(wanted) ? std::string_view{wanted} : handshake_versions[0],
                                        server_info, describe_server(tools)));
  }
  if (request.method == "server/discover") {
    return respond(request, fmt::format(R"("supportedVersions":{},{},{})", all_versions(), describe_server(tools),
                                        not_to_be_cached));
  }
  if (request.method != "tools/list") return respond(request, "");
  const std::string list = R"("tools":)" + json::serialize(Tools::descriptions().at("tools"));
  return respond(request, is_stateless(request) ? list + ',' + not_to_be_cached : list);
}

std::string response_to_call(const Message& request, const ToolResult& result) {
  return respond(request, fmt::format(R"("content":[{{"type":"text","text":{}}}],"isError":{})",
                                      json_string(result.text), result.is_error));
}

}  // namespace postern::mcp
