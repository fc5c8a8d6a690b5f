#include <boost/json/parse.hpp>
#include <csignal>
#include <random>

#include "allowlist/base64.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "service/api/live_run.hpp"
#include "service/api/run_streams.hpp"
#include "service/e2b/requests.hpp"
#include "service/e2b/routes.hpp"

// A process's number is ours, and not the kernel's. Its run's id is the sandbox's id, a dash and that number.

namespace postern::e2b {
namespace {

uint64_t next_number() {
  static uint64_t last = std::random_device{}() % (uint64_t{1} << 30);
  return last = last % INT32_MAX + 1;
}

std::string run_id(const Rpc& rpc, uint64_t number) { return rpc.call.name + '-' + std::to_string(number); }

std::string run_in(const Rpc& rpc, const json::value& message) {
  if (!text_at(message, "/process/tag").empty()) refuse_unsupported("tags", "name a process by its pid");
  return run_id(rpc, number_at(message, "/process/pid"));
}

Awaitable<void> send_event(Rpc& rpc, const char* kind, json::object content = {}) {
  return rpc.send(json::object{{"event", json::object{{kind, std::move(content)}}}});
}

Awaitable<void> send_start(Rpc& rpc, uint64_t number) { return send_event(rpc, "start", {{"pid", number}}); }

Awaitable<void> send_keep_alive(Rpc& rpc) { return send_event(rpc, "keepalive"); }

Awaitable<void> send_data(Rpc& rpc, bool is_terminal, bool is_errors, std::string_view bytes) {
  const char* stream = is_errors ? "stderr" : "stdout";
  return send_event(rpc, "data", {{is_terminal ? "pty" : stream, to_base64(bytes)}});
}

Awaitable<void> send_end(Rpc& rpc, json::value result) {
  const json::value& error = value_at(result, "/error");
  const std::string outcome = text_at(result, "/outcome");
  if (outcome == "timeout") {
    Awaitable<void> failing = rpc.fail("deadline_exceeded", "the command was killed at its time limit");
    co_await std::move(failing);
    co_return;
  }
  if (!error.is_null()) throw refusal_in(error);
  const auto status = static_cast<int>(number_at(result, "/exitCode"));
  const bool has_exited = outcome == "exited";
  std::string words = "exit status " + std::to_string(status);
  if (!has_exited) words = outcome == "oom" ? "out of memory" : "signal: " + lower(::strsignal(status - 128));
  json::object end{{"exitCode", has_exited ? status : -1}, {"exited", has_exited}, {"status", words}};
  if (status != 0) end["error"] = words;
  Awaitable<void> sending = send_event(rpc, "end", std::move(end));
  co_await std::move(sending);
  co_await rpc.finish();
}

Deadline next_keep_alive() { return Clock::now() + Rpc::keep_alive_interval; }

// The run waits for this client, so that nothing is lost. It goes on if the client leaves.
Awaitable<void> start(Rpc& rpc, json::value message) {
  const Call& call = rpc.call;
  const uint64_t number = next_number();
  Job job = read_new_process(call.name, message);
  job.id = run_id(rpc, number);
  job.limits.time = rpc.timeout();
  const bool is_terminal = job.terminal.has_value();
  const Expectation expected{job.id, call.worker.supervisor.production_only};
  SupervisorCall order{call.worker.supervisor, StartRun{std::move(job)}};
  order.watch(call.exchange.stream());
  SupervisorAnswer answer = co_await order.next();
  if (auto* streams = std::get_if<RunStreams>(&answer.content)) {
    OutputStreams output{call.worker.supervisor.executor, std::move(*streams)};
    const HangUpWatch watch{call.exchange.stream(), [&] { output.abandon(); }};
    co_await send_start(rpc, number);
    while (!output.have_ended()) {
      const std::optional<OutputStreams::Piece> piece = co_await output.next(next_keep_alive());
      if (!piece) co_await send_keep_alive(rpc);
      if (piece && !piece->bytes.empty()) co_await send_data(rpc, is_terminal, piece->is_errors, piece->bytes);
    }
    answer = co_await order.next();
  }
  json::value result = checked_result(expect<Record>(std::move(answer.content)), expected);
  co_await send_end(rpc, std::move(result));
}

// By their numbers, with their labels.
Awaitable<std::map<uint64_t, json::value>> find_processes(const Call& call) {
  Order::Request request = ListRuns{{{}, Page::max_limit}, false, call.name, true};
  const auto list = co_await call.ask<RunList>(std::move(request));
  std::map<uint64_t, json::value> processes;
  for (const RunSummary& run : list.runs)
    processes[parse_number<uint64_t>(run.id.substr(run.id.rfind('-') + 1)).value()] = json::parse(run.label);
  co_return processes;
}

Awaitable<void> list(Rpc& rpc) {
  const std::map<uint64_t, json::value> processes = co_await find_processes(rpc.call);
  json::array listed;
  for (const auto& [number, label] : processes)
    listed.push_back(json::object{{"pid", number}, {"config", label.at("config")}});
  json::value answer = json::object{{"processes", std::move(listed)}};
  co_await rpc.answer(std::move(answer));
}

// Like envd, it gives only what comes from now on.
Awaitable<void> connect(Rpc& rpc, json::value message) {
  const uint64_t number = number_at(message, "/process/pid");
  OutputCursor cursor{rpc.call, run_in(rpc, message), ReadOutput::from_now};
  const std::map<uint64_t, json::value> processes = co_await find_processes(rpc.call);
  if (!processes.contains(number))
    throw Refusal(ErrorCode::not_found, "no process with the pid " + std::to_string(number) + " is running");
  const bool is_terminal = processes.at(number).at("isTerminal") == true;
  co_await cursor.next(Clock::now());
  co_await send_start(rpc, number);
  while (!cursor.is_at_end()) {
    const uint64_t offset = cursor.offset();
    const OutputBatch batch = co_await cursor.next(next_keep_alive());
    const std::string gap =
        "\n[postern: " + std::to_string(batch.offset - offset) + " bytes were not read in time]\n";
    if (batch.offset > offset) co_await send_data(rpc, is_terminal, true, gap);
    if (batch.pieces.empty()) co_await send_keep_alive(rpc);
    for (const OutputPiece& piece : batch.pieces)
      co_await send_data(rpc, is_terminal, piece.is_errors, piece.bytes);
  }
  json::object found = co_await cursor.result();
  json::value result = std::move(found);
  co_await send_end(rpc, std::move(result));
}

RunControl input_in(const json::value& message) {
  std::optional<std::string> bytes = from_base64(text_at(message, "/input/stdin") + text_at(message, "/input/pty"));
  if (!bytes) throw Refusal(ErrorCode::bad_request, "input: is not base64");
  return SendInput{std::move(*bytes)};
}

RunControl control_in(std::string_view method, const json::value& message) {
  if (method == "SendInput") return input_in(message);
  if (method == "CloseStdin") return SendInput{{}, true};
  if (method == "Update") return read_terminal_size(message);
  if (method != "SendSignal") refuse_unsupported("the method " + quote(method), "it is not known");
  const json::value& signal = value_at(message, "/signal");
  if (signal == "SIGNAL_SIGTERM" || signal == SIGTERM) return SignalRun{SIGTERM};
  if (signal == "SIGNAL_SIGKILL" || signal == SIGKILL) return SignalRun{SIGKILL};
  throw Refusal(ErrorCode::bad_request, "signal: must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
}

Awaitable<void> stream_input(Rpc& rpc) {
  for (std::string id;;) {
    const json::value message = co_await rpc.read_message();
    if (message.is_null()) co_return;
    if (value_at(message, "/start").is_object()) id = run_in(rpc, message.at("start"));
    RunControl input = input_in(value_at(message, "/data"));  // Even an empty one shows whether the process runs.
    co_await control_run(rpc.call, id, std::move(input));
  }
}

}  // namespace

Awaitable<void> serve_process(Rpc& rpc, std::string_view method) {
  json::value answer = json::object{};
  if (method == "StreamInput") {
    co_await stream_input(rpc);
    co_await rpc.answer(std::move(answer));
    co_return;
  }
  json::value message = co_await rpc.read_request();
  if (method == "Start") {
    co_await start(rpc, std::move(message));
  } else if (method == "Connect") {
    co_await connect(rpc, std::move(message));
  } else if (method == "List") {
    co_await list(rpc);
  } else {
    RunControl control = control_in(method, message);
    std::string id = run_in(rpc, message);
    co_await control_run(rpc.call, std::move(id), std::move(control));
    co_await rpc.answer(std::move(answer));
  }
}

}  // namespace postern::e2b
