#include <fmt/format.h>

#include <boost/json.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "service/api/routes.hpp"
#include "service/preview/route.hpp"

namespace postern {
namespace {

namespace json = boost::json;

// Runs and services share their ids, but these routes know only the services.
void require_service(const Answer& answer) {
  const auto* state = std::get_if<RunState>(&answer);
  const auto* record = std::get_if<Record>(&answer);
  if ((state != nullptr && state->capability != Capability::service) ||
      (record != nullptr && record->capability != Capability::service))
    throw Refusal(ErrorCode::not_found, "id: that is a run, and not a service");
}

std::string ending_of(const Record& record) {
  constexpr size_t most = 2000;
  std::string ending;
  for (const auto& [name, text] : {std::pair{"output", trim(record.output)}, {"errors", trim(record.errors)}}) {
    if (!text.empty())
      ending +=
          fmt::format("\nThe end of its {}:\n{}", name, text.substr(text.size() - std::min(text.size(), most)));
  }
  return ending;
}

// A caller who wanted it started must not take a 200 for that.
void refuse_if_failed(const Record& record, const Expectation& expected) {
  const json::value result = checked_result(record, expected);
  const json::value* error = result.as_object().if_contains("error");
  if (error == nullptr) return;
  const Refusal cause = refusal_in(*error);
  std::string message = cause.what();
  for (const json::value& warning : list_at(result, "/warnings"))
    message.append("\nWarning: ").append(warning.as_string());
  throw Refusal(cause.code(), message + ending_of(record));
}

Awaitable<void> respond_with_service(const Call& call, const Answer& answer, const Expectation& expected,
                                     int status_while_starting) {
  json::object service{{"id", expected.run_id}, {"state", "starting"}, {"live", false}};
  if (const auto* ready = std::get_if<ReadyService>(&answer)) {
    service["state"] = "ready";
    service["live"] = ready->is_live;
    service["url"] = service_url(call.worker.preview_url, ready->name);
    const json::object start = checked_result({Capability::service, ready->result}, expected);
    service["evidence"] = start.at("evidence");
    if (start.contains("warnings")) service["warnings"] = start.at("warnings");
  } else if (const auto* record = std::get_if<Record>(&answer)) {
    service["state"] = "stopped";
    // A service keeps little output.
    service["result"] = json::parse(result_json(checked_result(*record, expected), *record).take_all());
  }
  return call.respond(std::holds_alternative<RunState>(answer) ? status_while_starting : 200, service,
                      "Location: /v1/services/" + expected.run_id + "\r\n");
}

template <typename Request>
Awaitable<SupervisorAnswer> ask_about(const Call& call, const std::string& id) {
  return ask_supervisor(call.worker.supervisor, Request{id});
}

}  // namespace

Awaitable<void> post_service(const Call& call) {
  StartRun request;
  request.job = co_await call.read_job(parse_service_request);
  if (call.worker.router) request.router = call.worker.router->confinement();
  const Expectation expected{request.job.id, call.worker.supervisor.production_only, network_of(request.job)};
  SupervisorCall order{call.worker.supervisor, std::move(request)};
  order.watch(call.exchange.stream());
  SupervisorAnswer answer = co_await order.next();
  const bool id_was_known = std::holds_alternative<RunState>(answer.content);
  if (id_was_known) answer = co_await ask_about<ProbeService>(call, expected.run_id);
  if (const auto* record = std::get_if<Record>(&answer.content)) refuse_if_failed(*record, expected);
  co_await respond_with_service(call, answer.content, expected, 202);
}

Awaitable<void> get_service(const Call& call) {
  const Expectation expected{call.name, call.worker.supervisor.production_only};
  const SupervisorAnswer answer = co_await ask_about<ProbeService>(call, call.name);
  require_service(answer.content);
  co_await respond_with_service(call, answer.content, expected, 200);
}

Awaitable<void> delete_service(const Call& call) {
  const Expectation expected{call.name, call.worker.supervisor.production_only};
  SupervisorAnswer answer = co_await ask_about<GetRun>(call, call.name);
  require_service(answer.content);
  answer = co_await ask_about<CancelRun>(call, call.name);
  if (std::holds_alternative<RunState>(answer.content))
    throw Refusal(ErrorCode::supervisor_unavailable, "the service is still being stopped; try again");
  co_await respond_with_service(call, answer.content, expected, 200);
}

}  // namespace postern
