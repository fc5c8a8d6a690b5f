#include <boost/json.hpp>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "service/api/routes.hpp"
#include "service/api/run_streams.hpp"
#include "service/api/schema.hpp"

namespace postern {
namespace {

Awaitable<void> respond_with(const Call& call, SupervisorAnswer answer, Expectation expected,
                             int status_while_running) {
  if (const auto* state = std::get_if<RunState>(&answer.content)) {
    const json::value body =
        json::object{{"runId", expected.run_id}, {"state", state->is_running ? "running" : "queued"}};
    const std::string location = "Location: /v1/runs/" + expected.run_id + "\r\n";
    co_await call.respond(status_while_running, body, location);
    co_return;
  }
  const auto record = std::make_shared<const Record>(expect<Record>(std::move(answer.content)));
  const json::object result = co_await call.check(record, expected);
  JsonPieces text = result_json(result, *record);
  co_await call.respond(std::move(text));
}

Awaitable<void> stream_output(const Call& call, RunStreams streams) {
  std::array<std::string, 2> pending;
  for (OutputStreams output{call.worker.supervisor.executor, std::move(streams)}; !output.have_ended();) {
    const std::optional<OutputStreams::Piece> piece = co_await output.next();
    std::string& bytes = pending.at(piece.value().is_errors) += piece.value().bytes;
    const std::string_view whole =
        piece.value().bytes.empty() ? std::string_view{bytes} : without_split_character(bytes);
    const std::string line = whole.empty() ? "" : output_event(piece.value().is_errors, whole);
    bytes.erase(0, whole.size());
    co_await call.exchange.write_body(line);
  }
}

Awaitable<void> stream_run(const Call& call, SupervisorCall& order, RunStreams streams, Expectation expected) {
  co_await call.begin_stream("application/x-ndjson");
  std::string line = event_line("started", {{"runId", expected.run_id}});
  co_await call.exchange.write_body(line);
  co_await stream_output(call, std::move(streams));
  std::exception_ptr failure;
  try {
    SupervisorAnswer last = co_await order.next();
    const auto record = std::make_shared<const Record>(expect<Record>(std::move(last.content)));
    json::object result = co_await call.check(record, expected);
    line = event_line("result", std::move(result));
  } catch (const Refusal& refusal) {
    line = error_event("error", refusal);
    failure = std::current_exception();
  }
  co_await call.exchange.write_body(line);
  rethrow_if_failed(failure);
  co_await call.exchange.end_response();
}

Awaitable<void> ask_about_run(const Call& call, Order::Request request) {
  const Expectation expected{call.name, call.worker.supervisor.production_only};
  SupervisorAnswer answer = co_await ask_supervisor(call.worker.supervisor, std::move(request));
  co_await respond_with(call, std::move(answer), expected, 200);
}

json::value health_without_supervisor(const std::string& cause) {
  const json::array reasons{json::value("supervisor_unavailable: " + printable(cause))};
  const json::object unknown{{"status", "NO_GO"}, {"reasons", reasons}};
  return json::object{
      {"status", "NO_GO"},
      {"productionReady", false},
      {"noGoReasons", reasons},
      {"checks",
       json::object{{"hostPrimitives", unknown}, {"adrCosign", unknown}, {"productionCutoverGate", unknown}}}};
}

json::value checked_health(const HealthReport& report) {
  boost::system::error_code ignored;
  json::value health = json::parse(report.json, ignored);
  const std::string problem = schema_problem(openapi_document(), "/components/schemas/Health", health);
  if (!problem.empty()) throw Error("its answer is not believed: " + problem);
  return health;
}

}  // namespace

Awaitable<void> get_health(const Call& call) {
  json::value health;
  try {
    // It takes no token, so those who ask must not be able to take up the supervisor's threads.
    const Semaphore::Lease turn = co_await call.worker.health_checks.take(1, Clock::now() + supervisor_timeout);
    if (!turn) throw Error("the supervisor does not answer");
    Order::Request request = GetHealth{};
    SupervisorAnswer answer = co_await ask_supervisor(call.worker.supervisor, std::move(request));
    health = checked_health(expect<HealthReport>(std::move(answer.content)));
  } catch (const Error& error) {
    health = health_without_supervisor(error.what());
  }
  const int status = health.at("status") == "GO" ? 200 : 503;
  Awaitable<void> responding = call.respond(status, health);
  co_await std::move(responding);
}

Awaitable<void> get_metrics(const Call& call) {
  std::string text;
  try {
    const Semaphore::Lease turn = co_await call.worker.health_checks.take(1, Clock::now() + supervisor_timeout);
    if (!turn) throw Error("the supervisor does not answer");
    Order::Request request = GetMetrics{};
    MetricsReport report = co_await call.ask<MetricsReport>(std::move(request));
    text = std::move(report.text);
  } catch (const Error&) {
    // The page says so.
  }
  const char* is_up = text.empty() ? "0\n" : "1\n";
  append_all(text, "# HELP postern_supervisor_up 1 if the supervisor has answered.\n",
             "# TYPE postern_supervisor_up gauge\npostern_supervisor_up ", is_up);
  Reply reply{200, std::move(text), "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"};
  co_await call.exchange.respond(std::move(reply));
}

Awaitable<void> post_run(const Call& call) {
  Job job = co_await call.read_job(parse_run_request);
  const Expectation expected{job.id, call.worker.supervisor.production_only, network_of(job)};
  SupervisorCall order{call.worker.supervisor, StartRun{std::move(job)}};
  order.watch(call.exchange.stream());
  SupervisorAnswer answer = co_await order.next();
  if (auto* streams = std::get_if<RunStreams>(&answer.content)) {
    co_await stream_run(call, order, std::move(*streams), expected);
  } else {
    co_await respond_with(call, std::move(answer), expected, 202);
  }
}

Awaitable<void> get_run(const Call& call) { return ask_about_run(call, GetRun{call.name}); }

Awaitable<void> delete_run(const Call& call) { return ask_about_run(call, CancelRun{call.name}); }

}  // namespace postern
