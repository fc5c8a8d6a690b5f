#include "service/api/api.hpp"

#include <algorithm>
#include <map>

#include "base/failure_text.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "service/api/routes.hpp"

namespace postern {
namespace {

struct Operation {
  Awaitable<void> (*handle)(const Call&);
  std::vector<std::string> parameters{};  // Of its query.
};
using Methods = std::map<std::string_view, Operation>;

void require_token(const Head& request, const std::string& token) {
  std::string_view credentials = request.find("authorization").value_or("");
  const bool is_bearer = equal_ignoring_case(take_until(credentials, ' '), "bearer");
  if (!is_same_secret(trim(credentials), token) || !is_bearer) {
    throw Refusal(ErrorCode::unauthorized, "send the worker's token as Authorization: Bearer TOKEN");
  }
}

std::string take_name(std::string_view& path, const char* field) {
  std::string name = percent_decoded(take_until(path, '/'));
  if (!is_identifier(name)) {
    throw Refusal(
        ErrorCode::bad_request,
        field + std::string(
                    R"(: must be 1 to 64 letters, digits, "-", "_" and ".", and start with a letter or digit)"));
  }
  return name;
}

Methods find_route(std::string_view path, Call& call) {
  if (path == "/health") return {{"GET", {get_health}}, {"HEAD", {get_health}}};
  if (path == "/metrics") return {{"GET", {get_metrics}}};
  if (path == "/v1/runs") return {{"GET", {list_runs, {"after", "limit", "session"}}}, {"POST", {post_run}}};
  if (path == "/v1/services")
    return {{"GET", {list_services, {"after", "limit", "session"}}}, {"POST", {post_service}}};
  if (path == "/v1/sessions") return {{"GET", {list_sessions, {"after", "limit"}}}, {"POST", {post_session}}};
  if (path == "/v1/workspaces") return {{"GET", {list_workspaces, {"after", "limit"}}}};
  const auto enter = [&](std::string_view prefix) {
    const bool is_there = path.starts_with(prefix);
    if (is_there) path.remove_prefix(prefix.size());
    return is_there;
  };
  if (const bool is_run = enter("/v1/runs/"); is_run || enter("/v1/services/")) {
    call.name = take_name(path, "id");
    if (path.empty())
      return {{"GET", {is_run ? get_run : get_service}}, {"DELETE", {is_run ? delete_run : delete_service}}};
    if (path == "output") return {{"GET", {get_output, {"follow", "from"}}}};
    if (path == "attach" && is_run) return {{"GET", {attach_to_run, {"from"}}}};
  } else if (enter("/v1/sessions/")) {
    call.name = take_name(path, "id");
    if (path.empty()) return {{"GET", {get_session}}, {"PATCH", {patch_session}}, {"DELETE", {delete_session}}};
    if (path == "ports") return {{"POST", {post_port}}};
  } else if (enter("/v1/workspaces/")) {
    call.name = take_name(path, "workspace");
    if (path.empty()) return {{"DELETE", {delete_workspace}}};
    if (take_until(path, '/') == "files") {
      call.path = percent_decoded(path);
      return {{"GET", {get_file, {"format"}}}, {"PUT", {put_file, {"format"}}}, {"DELETE", {delete_file}}};
    }
  }
  throw Refusal(ErrorCode::not_found, "there is no such route");
}

Query checked_query(std::string_view text, const std::vector<std::string>& known) {
  Query query = parse_query(text);
  for (const auto& [name, value] : query) {
    if (std::ranges::count(known, name) == 0) {
      throw Refusal(ErrorCode::bad_request, printable(name) + ": this route takes " +
                                                (known.empty() ? "no query" : "only " + join(known, ", ")));
    }
    if (name == "format" && value != "tar") throw Refusal(ErrorCode::bad_request, R"(format: must be "tar")");
  }
  return query;
}

Awaitable<void> route(Call& call, const std::string& token, std::string& error_fields) {
  const Head& request = call.exchange.request();
  std::string_view query = request.target;
  const std::string_view path = take_until(query, '?');
  if (path != "/health") require_token(request, token);
  const Methods methods = find_route(path, call);
  if (const auto method = methods.find(request.method); method != methods.end()) {
    if (path != "/health") call.query = checked_query(query, method->second.parameters);
    return method->second.handle(call);
  }
  std::vector<std::string> allowed;
  for (const auto& method : methods) allowed.emplace_back(method.first);
  error_fields = "Allow: " + join(allowed, ", ") + "\r\n";
  throw Refusal(ErrorCode::method_not_allowed, "this route takes " + join(allowed, " and "));
}

}  // namespace

int status_for(ErrorCode code) {
  using enum ErrorCode;
  switch (code) {
    case bad_request:
    case bad_cwd: return 400;
    case unauthorized: return 401;
    case over_ceiling:
    case program_not_offered:
    case outside_workspace: return 403;
    case not_found: return 404;
    case method_not_allowed: return 405;
    case id_conflict:
    case workspace_in_use:
    case already_exists:
    case path_conflict: return 409;
    case session_ended:
    case run_lost: return 410;
    case too_large:
    case quota_exceeded: return 413;
    case limit_unavailable:
    case service_not_ready: return 422;
    case queue_full:
    case too_many_sessions:
    case too_many_workspaces: return 429;
    case head_too_large: return 431;
    case capability_failed:
    case worker_failed: return 500;
    case unsupported: return 501;
    case invalid_evidence: return 502;
    default: return 503;
  }
}

Reply error_reply(const Refusal& refusal, std::string fields) {
  const int status = status_for(refusal.code());
  if (status == 401) fields += "WWW-Authenticate: Bearer\r\n";
  if (status == 429 || status == 503) fields += "Retry-After: 1\r\n";
  return json_reply(status,
                    R"({"error":{"code":)" + json_string(token(refusal.code())) + R"(,"message":)" +
                        json_string(refusal.what()) + "}}",
                    fields);
}

Awaitable<std::optional<Refusal>> refusal_of(std::function<Awaitable<void>()> serve) {
  try {
    co_await serve();
  } catch (const PeerGone&) {
    throw;
  } catch (const Refusal& known) {
    co_return known;
  } catch (const std::exception& error) {
    co_return Refusal{ErrorCode::worker_failed, failure_text(error)};
  }
  co_return std::nullopt;
}

Awaitable<std::string> serve_api(Exchange& exchange, WorkerContext& worker, const std::string& token) {
  Call call{exchange, worker};
  std::string fields;
  std::function<Awaitable<void>()> serve = [&] { return route(call, token, fields); };
  const std::optional<Refusal> refusal = co_await refusal_of(std::move(serve));
  if (!refusal) co_return std::string{};
  if (exchange.status() != 0) co_return postern::token(refusal->code()) + ": " + refusal->what();
  if (refusal->code() == ErrorCode::unauthorized) exchange.close_afterwards();
  Reply reply = error_reply(*refusal, fields);
  co_await exchange.respond(std::move(reply));
  co_return std::string{};
}

}  // namespace postern
