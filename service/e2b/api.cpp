#include "service/e2b/api.hpp"

#include <boost/json/serialize.hpp>

#include "allowlist/base64.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "service/api/api.hpp"
#include "service/e2b/requests.hpp"
#include "service/e2b/routes.hpp"

namespace postern::e2b {
namespace {

bool is_for_envd(std::string_view path) {
  return path == "/health" || path == "/files" || path.starts_with("/process.Process/") ||
         path.starts_with("/filesystem.Filesystem/");
}

// The user is named as in Basic authentication, or in the query.
void require_ordinary_user(const Call& call) {
  std::string_view field = call.exchange.request().find("authorization").value_or("");
  const std::string basic = take_until(field, ' ') == "Basic" ? from_base64(field).value_or("") : "";
  const std::string user =
      call.query.contains("username") ? call.query.at("username") : basic.substr(0, basic.find(':'));
  if (!user.empty() && user != "user" && user != "sandbox")
    refuse_unsupported("the user " + quote(user), "everything runs as one user, without privilege");
}

Awaitable<void> route_to_envd(Call& call, Rpc& rpc, std::string_view path, const std::string& token) {
  const Head& request = call.exchange.request();
  if (call.query.contains("signature")) refuse_unsupported("signed URLs", "use files.read and files.write");
  call.name = request.find("e2b-sandbox-id").value_or("");
  if (!is_identifier(call.name) ||
      !is_same_secret(request.find("x-access-token").value_or(""), access_token(token, call.name)))
    throw Refusal(ErrorCode::unauthorized, "send E2b-Sandbox-Id, and that sandbox's token as X-Access-Token");
  require_ordinary_user(call);
  if (path == "/health") return check_health(call);
  if (path == "/files" && request.method == "GET") return read_file(call);
  if (request.method != "POST") throw Refusal(ErrorCode::method_not_allowed, "this route takes POST");
  if (path == "/files") return write_files(call);
  const std::string_view method = path.substr(path.rfind('/') + 1);
  return path.starts_with("/process") ? serve_process(rpc, method) : serve_filesystem(rpc, method);
}

Awaitable<void> route_to_api(Call& call, std::string_view path, const std::string& token) {
  const Head& request = call.exchange.request();
  if (!is_same_secret(trim(request.find("x-api-key").value_or("")), token))
    throw Refusal(ErrorCode::unauthorized, "E2B_API_KEY must be the worker's token");
  const bool is_first_version = !path.starts_with("/v2/");
  std::vector<std::string_view> names = split(path.substr(is_first_version ? 0 : 3), "/");
  if (names.size() > 1) call.name = std::exchange(names[1], "ID");
  std::string route{request.method};
  for (const std::string_view name : names) route.append(" ").append(name);
  if (route == "POST sandboxes") return create_sandbox(call, token, is_first_version);
  if (route == "GET sandboxes") return list_sandboxes(call);
  if (route == "GET sandboxes ID") return get_sandbox(call);
  if (route == "DELETE sandboxes ID") return kill_sandbox(call);
  if (route == "POST sandboxes ID connect") return connect_to_sandbox(call, token);
  if (route == "POST sandboxes ID timeout") return set_timeout(call);
  if (route == "PUT sandboxes ID network") return set_network(call);
  refuse_unsupported(printable(request.method) + ' ' + printable(path),
                     "it has no templates, snapshots, pausing, forks, volumes or metrics");
}

// The client takes a 502 that says "was not found" to mean that the sandbox has ended.
Awaitable<void> refuse(const Call& call, Rpc& rpc, std::string_view path, const Refusal& refusal) {
  const std::string message = refusal.what();
  const bool is_gone = refusal.code() == ErrorCode::session_ended ||
                       (refusal.code() == ErrorCode::not_found && message.starts_with("session: "));
  const bool is_rpc = is_for_envd(path) && path.find('.') != std::string_view::npos;
  if (is_gone) {
    const std::string words = "The sandbox was not found: " + message;
    if (rpc.is_streaming()) return rpc.fail("unavailable", words);
    return call.exchange.respond(error_reply(is_for_envd(path) ? 502 : 404, words));
  }
  if (is_rpc) return rpc.fail(refusal);
  const int status = refusal.code() == ErrorCode::quota_exceeded ? 507 : status_for(refusal.code());
  return call.exchange.respond(error_reply(status, message));
}

}  // namespace

std::string access_token(const std::string& workers_token, const std::string& sandbox) {
  return hmac_sha256(workers_token, "e2b " + sandbox);
}

Reply error_reply(int status, const std::string& message) {
  return json_reply(status, json::serialize(json::object{{"code", status}, {"message", printable(message, 4096)}}));
}

Awaitable<std::string> serve(Exchange& exchange, WorkerContext& worker, const std::string& token) {
  Call call{exchange, worker};
  Rpc rpc{call};
  std::string_view query = exchange.request().target;
  const std::string_view path = take_until(query, '?');
  std::function<Awaitable<void>()> route = [&] {
    call.query = parse_query(query);
    return is_for_envd(path) ? route_to_envd(call, rpc, path, token) : route_to_api(call, path, token);
  };
  const std::optional<Refusal> refusal = co_await refusal_of(std::move(route));
  if (!refusal) co_return std::string{};
  if (exchange.status() != 0 && !rpc.is_streaming())
    co_return postern::token(refusal->code()) + ": " + refusal->what();
  if (refusal->code() == ErrorCode::unauthorized) exchange.close_afterwards();
  co_await refuse(call, rpc, path, *refusal);
  co_return std::string{};
}

}  // namespace postern::e2b
