#include "service/api/file_transfer.hpp"

#include <map>

#include "runner/inside/protocol/shell.hpp"

namespace postern {
namespace {

constexpr size_t max_error_bytes = 4096;

Awaitable<uint64_t> pass_on(const FileTransfer::Source& source, Descriptor input) {
  for (uint64_t size = 0;;) {
    const std::optional<std::string> piece = co_await source();
    if (piece && piece->empty()) continue;
    std::string frame = shell::frame(piece.value_or(""));
    const bool is_taken = co_await write_input(input, std::move(frame));
    if (!is_taken || !piece) co_return size;
    size += piece->size();
  }
}

// A download begins with a line that says what it is.
std::string_view media_type_of(const std::string& kind) {
  static const std::map<std::string, std::string_view> media_types{
      {"file", "application/octet-stream"}, {"list", "application/json"}, {"tar", "application/x-tar"}};
  return media_types.at(kind);
}

}  // namespace

FileTransfer::FileTransfer(const Call& call, Job job)
    : call_(call),
      expected_{job.id, call.worker.supervisor.production_only, network_of(job)},
      order_(call.worker.supervisor, StartRun{std::move(job)}) {}

// It watches the client from now on.
Awaitable<RunStreams> FileTransfer::start() {
  order_.watch(call_.exchange.stream());
  SupervisorAnswer first = co_await order_.next();
  if (!std::holds_alternative<RunStreams>(first.content))
    throw Refusal(ErrorCode::supervisor_unavailable, "the transfer was cancelled before it started");
  co_return std::get<RunStreams>(std::move(first.content));
}

// Waits for the end. Gives the cause unless it went well, with valid evidence.
Awaitable<std::optional<Refusal>> FileTransfer::conclude() {
  order_.stop_watching();
  SupervisorAnswer last = co_await order_.next(Clock::now() + disk_work_timeout);
  const auto record = expect<Record>(std::move(last.content));
  said_ = record.output;
  co_return capability_failure(checked_result(record, expected_), record.errors + streamed_errors_);
}

Awaitable<uint64_t> FileTransfer::upload(Source source) {
  RunStreams streams = co_await start();
  // Without its last frame an upload fails, and removes what it has written. A cancel would leave that.
  order_.stop_watching();
  uint64_t size = 0;
  std::exception_ptr broken_body;
  try {
    size = co_await pass_on(source, make_descriptor(call_.worker.supervisor.executor, std::move(streams.input)));
  } catch (const std::exception&) {
    broken_body = std::current_exception();
  }
  const std::optional<Refusal> failure = co_await conclude();
  rethrow_if_failed(broken_body);
  if (failure) throw Refusal{*failure};
  co_return size;
}

Awaitable<std::optional<std::string>> FileTransfer::read(Deadline deadline) {
  if (!output_) {
    RunStreams streams = co_await start();
    output_.emplace(call_.worker.supervisor.executor, std::move(streams));
  }
  while (!output_->have_ended()) {
    const std::optional<OutputStreams::Piece> piece = co_await output_->next(deadline);
    if (!piece) co_return std::string{};
    if (piece->is_errors) streamed_errors_ += piece->bytes.substr(0, max_error_bytes - streamed_errors_.size());
    if (!piece->is_errors && !piece->bytes.empty()) co_return piece->bytes;
  }
  const std::optional<Refusal> failure = co_await conclude();
  if (failure) throw Refusal{*failure};
  co_return std::nullopt;
}

Awaitable<std::string> FileTransfer::read_all() {
  for (std::string all;;) {
    const std::optional<std::string> piece = co_await read();
    if (!piece) co_return all;
    all += *piece;
    if (all.size() > max_read_bytes) throw Refusal(ErrorCode::too_large, "the listing is larger than 16 MiB");
  }
}

Awaitable<void> FileTransfer::download() {
  for (std::string bytes;;) {
    const std::optional<std::string> piece = co_await read();
    if (!piece) break;
    bytes += *piece;
    if (const size_t end = bytes.find('\n'); call_.exchange.status() == 0 && end != std::string::npos) {
      const std::string_view media_type = media_type_of(bytes.substr(0, end));
      bytes.erase(0, end + 1);
      co_await call_.begin_stream(media_type);
    }
    if (call_.exchange.status() == 0 && bytes.size() < max_error_bytes) continue;
    if (call_.exchange.status() == 0) throw Refusal(ErrorCode::capability_failed, "the download is malformed");
    co_await call_.exchange.write_body(bytes);
    bytes.clear();
  }
  if (call_.exchange.status() == 0) throw Refusal(ErrorCode::capability_failed, "the download is malformed");
  co_await call_.exchange.end_response();
}

}  // namespace postern
