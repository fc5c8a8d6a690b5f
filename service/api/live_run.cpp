#include "service/api/live_run.hpp"

namespace postern {
namespace {

// After a small batch that was all there was, so that a trickle cannot keep the worker and the supervisor busy.
constexpr size_t small_batch_bytes = 4096;
constexpr std::chrono::milliseconds pause_after_small_batch{10};

Awaitable<void> await_change(const Call& call, Fd changed, Deadline deadline) {
  Descriptor descriptor = make_descriptor(call.worker.supervisor.executor, std::move(changed));
  bool is_client_gone = false;
  const HangUpWatch watch{call.exchange.stream(), [&] {
                            is_client_gone = true;
                            descriptor.cancel();
                          }};
  Alarm timeout{call.worker.supervisor.executor, [&] { descriptor.cancel(); }};
  timeout.set(deadline);
  co_await until_ready(descriptor, Direction::read);
  if (is_client_gone) throw PeerGone{};
}

// `offset` is where the reader was.
Awaitable<void> send_batch(const OutputBatch& batch, uint64_t offset, const EventSink& sink) {
  std::vector<std::string> lines;
  if (batch.is_unknown) lines.push_back(event_line("gap", {}));
  if (batch.offset > offset)
    lines.push_back(event_line("gap", {{"bytes", batch.offset - offset}, {"offset", batch.offset}}));
  offset = batch.offset;
  for (const OutputPiece& piece : batch.pieces)
    lines.push_back(output_event(piece.is_errors, piece.bytes, offset += piece.bytes.size()));
  for (const std::string& line : lines) co_await sink.write(line);
}

}  // namespace

Awaitable<OutputBatch> OutputCursor::next(Deadline deadline) {
  if (Clock::now() < not_before_) co_await sleep_until(not_before_);
  for (;;) {
    Order::Request request = ReadOutput{id_, offset_};
    OutputBatch batch = co_await call_.ask<OutputBatch>(std::move(request));
    const bool has_news = !batch.changed || batch.offset != offset_;
    offset_ = batch.offset;
    for (const OutputPiece& piece : batch.pieces) offset_ += piece.bytes.size();
    is_at_end_ = batch.has_ended && offset_ == batch.end;
    if (!batch.pieces.empty() && batch.end - batch.offset < small_batch_bytes)
      not_before_ = Clock::now() + pause_after_small_batch;
    if (has_news || Clock::now() >= deadline) co_return batch;
    co_await await_change(call_, std::move(batch.changed), deadline);
  }
}

Awaitable<boost::json::object> OutputCursor::result() {
  Order::Request request = GetRun{id_};
  SupervisorAnswer answer = co_await ask_supervisor(call_.worker.supervisor, std::move(request));
  const auto record = std::make_shared<const Record>(expect<Record>(std::move(answer.content)));
  const Expectation expected{id_, call_.worker.supervisor.production_only};
  boost::json::object checked = co_await call_.check(record, expected);
  co_return checked;
}

Awaitable<void> control_run(const Call& call, std::string id, RunControl control) {
  for (;;) {
    Order::Request request = ControlRun{id, control};
    SupervisorAnswer answer = co_await ask_supervisor(call.worker.supervisor, std::move(request));
    auto* full = std::get_if<NoRoom>(&answer.content);
    if (full == nullptr) co_return;
    co_await await_change(call, std::move(full->changed), no_deadline);
  }
}

Awaitable<void> send_output_events(const Call& call, bool follows, EventSink sink) {
  uint64_t offset = number_in(call.query, "from", 0, INT64_MAX).value_or(0);
  OutputCursor cursor{call, call.name, offset};
  OutputBatch batch = co_await cursor.next(Clock::now());
  const uint64_t end_so_far = batch.end;
  co_await sink.begin();
  std::string line = event_line("started", {{"runId", call.name}});
  co_await sink.write(line);
  std::exception_ptr failure;
  try {
    for (;;) {
      co_await send_batch(batch, offset, sink);
      if (cursor.is_at_end()) break;
      if (!follows && cursor.offset() >= end_so_far) co_return;
      offset = cursor.offset();
      batch = co_await cursor.next(no_deadline);
    }
    boost::json::object result = co_await cursor.result();
    line = event_line("result", std::move(result));
  } catch (const Refusal& refusal) {
    line = error_event("error", refusal);
    failure = std::current_exception();
  }
  co_await sink.write(line);
  rethrow_if_failed(failure);
}

}  // namespace postern
