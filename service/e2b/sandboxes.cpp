#include <algorithm>
#include <boost/json/parse.hpp>
#include <cmath>
#include <thread>

#include "base/json.hpp"
#include "base/text.hpp"
#include "service/api/session_routes.hpp"
#include "service/e2b/requests.hpp"
#include "service/e2b/routes.hpp"

namespace postern::e2b {
namespace {

// By this a client decides what it may ask for. From 0.6.2 on it would send metadata for files.
constexpr const char* envd_version = "0.6.1";

json::object describe(const SessionReport& report) {
  const json::value session = json::parse(report.json);
  const std::string id = text_at(session, "/id");
  if (!report.end_reason.empty()) throw session_ended(id, report.end_reason);
  const Limits& limits = report.limits;
  return {{"sandboxID", id},
          {"clientID", "postern"},
          {"templateID", "base"},
          {"envdVersion", envd_version},
          {"domain", "sandbox.invalid"},  // Otherwise getHost() would name a host of E2B's.
          {"state", "running"},
          {"startedAt", session.at("createdAt")},
          {"endAt", session.at("expiresAt")},
          {"cpuCount", std::lround(std::ceil(limits.cpus.value_or(std::thread::hardware_concurrency())))},
          {"memoryMB", limits.memory_or_default() >> 20},
          {"diskSizeMB", limits.disk_or_default() >> 20},
          {"metadata", parse_json(report.label)}};
}

Awaitable<void> respond_with_access(const Call& call, int status, const SessionReport& report,
                                    const std::string& token) {
  checked_session(report.json, call.worker.supervisor.production_only);
  json::object sandbox = describe(report);
  sandbox["envdAccessToken"] = access_token(token, text_at(sandbox, "/sandboxID"));
  return call.respond(status, sandbox);
}

Awaitable<void> respond_with_nothing(const Call& call) { return call.exchange.respond({204, {}, {}}); }

bool is_asked_for(const json::value& sandbox, const Query& query) {
  const auto asked = [&](const std::string& name) { return query.contains(name) ? query.at(name) : ""; };
  for (const auto& [key, value] : parse_query(asked("metadata"))) {
    const json::value* own = sandbox.at("metadata").as_object().if_contains(percent_decoded(key));
    if (own == nullptr || text_at(*own, "") != percent_decoded(value)) return false;
  }
  return (asked("state").empty() || asked("state").find("running") != std::string::npos) &&
         (asked("template").empty() || asked("template") == "base") &&
         text_at(sandbox, "/startedAt") >= asked("startedAfter");
}

std::string position_of(const json::value& sandbox) {
  return text_at(sandbox, "/startedAt") + '_' + text_at(sandbox, "/sandboxID");
}

// The newest come first, unless the query says otherwise. A page's token is the position of its last.
Awaitable<void> respond_with_page(const Call& call, const std::map<std::string, json::value>& by_position) {
  const size_t limit = number_in(call.query, "limit", 1, Page::max_limit).value_or(Page{}.limit);
  const bool is_ascending = call.query.contains("order") && call.query.at("order") == "asc";
  json::array page;
  for (const auto& [position, sandbox] : by_position) {
    const auto after = call.query.find("nextToken");
    if (after == call.query.end() || (is_ascending ? position > after->second : position < after->second))
      page.push_back(sandbox);
  }
  if (!is_ascending) std::ranges::reverse(page);
  if (page.size() <= limit) return call.respond(200, page);
  page.resize(limit);
  return call.respond(200, page, "X-Next-Token: " + position_of(page.back()) + "\r\n");
}

Awaitable<void> change(const Call& call, ChangeSession (*read)(const std::string&, const json::value&)) {
  const json::value body = co_await call.read_json();
  Order::Request request = read(call.name, body);
  co_await call.ask<SessionReport>(std::move(request));
  co_await respond_with_nothing(call);
}

Awaitable<json::object> find(const Call& call) {
  Order::Request request = GetSession{call.name};
  const auto report = co_await call.ask<SessionReport>(std::move(request));
  co_return describe(report);
}

}  // namespace

Awaitable<void> create_sandbox(const Call& call, const std::string& token, bool asks_internet_by_default) {
  const json::value body = co_await call.read_json();
  StartSession request = read_new_sandbox(body, asks_internet_by_default);
  const SessionReport report = co_await start_session(call, std::move(request));
  co_await respond_with_access(call, 201, report, token);
}

Awaitable<void> connect_to_sandbox(const Call& call, const std::string& token) {
  const json::value body = co_await call.read_json();
  ChangeSession extension = read_timeout(call.name, body);
  extension.only_extends = true;
  Order::Request request = std::move(extension);
  const auto report = co_await call.ask<SessionReport>(std::move(request));
  co_await respond_with_access(call, 200, report, token);
}

Awaitable<void> list_sandboxes(const Call& call) {
  std::map<std::string, json::value> by_position;
  Page page;
  for (bool has_more = true; has_more;) {
    Order::Request request = ListSessions{page};
    const auto list = co_await call.ask<SessionList>(std::move(request));
    for (const SessionReport& report : list.sessions) {
      page.after = text_at(json::parse(report.json), "/id");
      if (!report.end_reason.empty()) continue;
      const json::value sandbox = describe(report);
      if (is_asked_for(sandbox, call.query)) by_position[position_of(sandbox)] = sandbox;
    }
    has_more = list.has_more;
  }
  co_await respond_with_page(call, by_position);
}

Awaitable<void> get_sandbox(const Call& call) {
  json::object found = co_await find(call);
  const json::value sandbox = std::move(found);
  Awaitable<void> responding = call.respond(200, sandbox);
  co_await std::move(responding);
}

Awaitable<void> kill_sandbox(const Call& call) {
  co_await find(call);
  Order::Request request = EndSession{call.name};
  co_await call.ask<SessionReport>(std::move(request));
  co_await respond_with_nothing(call);
}

Awaitable<void> set_timeout(const Call& call) { return change(call, read_timeout); }

Awaitable<void> set_network(const Call& call) { return change(call, read_network_update); }

Awaitable<void> check_health(const Call& call) {
  co_await find(call);
  co_await respond_with_nothing(call);
}

}  // namespace postern::e2b
