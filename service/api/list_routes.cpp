#include <boost/json/parse.hpp>

#include "service/api/routes.hpp"

namespace postern {
namespace {

namespace json = boost::json;

std::string text_in(const Query& query, const std::string& name) {
  return query.contains(name) ? query.at(name) : "";
}

Page page_of(const Call& call) {
  return {text_in(call.query, "after"), number_in(call.query, "limit", 1, Page::max_limit).value_or(Page{}.limit)};
}

// `key` is the field by which the items are ordered.
Awaitable<void> respond_with_page(const Call& call, const char* name, const char* key, const json::array& items,
                                  bool has_more) {
  json::object page{{name, items}};
  if (has_more) page["next"] = items.back().at(key);
  return call.respond(200, page);
}

Awaitable<void> list_runs_or_services(const Call& call, bool of_services) {
  Order::Request request = ListRuns{page_of(call), of_services, text_in(call.query, "session")};
  const auto list = co_await call.ask<RunList>(std::move(request));
  const char* key = of_services ? "id" : "runId";
  const std::array<const char*, 3> stages{"queued", "running", "finished"};
  json::array items;
  for (const RunSummary& run : list.runs) {
    json::object item{{key, run.id}, {"state", stages.at(static_cast<size_t>(run.stage))}};
    if (!of_services) item["capability"] = token(run.capability);
    if (!run.session.empty()) item["session"] = run.session;
    items.push_back(std::move(item));
  }
  co_await respond_with_page(call, of_services ? "services" : "runs", key, items, list.has_more);
}

}  // namespace

Awaitable<void> list_runs(const Call& call) { return list_runs_or_services(call, false); }

Awaitable<void> list_services(const Call& call) { return list_runs_or_services(call, true); }

Awaitable<void> list_sessions(const Call& call) {
  Order::Request request = ListSessions{page_of(call)};
  const auto list = co_await call.ask<SessionList>(std::move(request));
  json::array items;
  for (const SessionReport& session : list.sessions) items.push_back(json::parse(session.json));
  co_await respond_with_page(call, "sessions", "id", items, list.has_more);
}

Awaitable<void> list_workspaces(const Call& call) {
  Order::Request request = ListWorkspaces{page_of(call)};
  const auto list = co_await call.ask<WorkspaceList>(std::move(request));
  json::array items;
  for (const WorkspaceSummary& each : list.workspaces)
    items.push_back(json::object{{"name", each.name}, {"inUse", each.is_in_use}});
  co_await respond_with_page(call, "workspaces", "name", items, list.has_more);
}

}  // namespace postern
