#include "net/io/relay.hpp"

namespace postern {
namespace {

constexpr int max_pieces_in_a_row = 3;  // Then the other connections have their turn.

}  // namespace

Awaitable<bool> StreamPair::check_opening() { co_return true; }

void StreamPair::cut(Side /*blamed*/) {
  is_cut_ = true;
  client_.interrupt();
  upstream_.interrupt();
  changed_.notify();
}

void StreamPair::start_sending(Awaitable<void> task) {
  auto on_end = [self = shared_from_this()](const std::exception_ptr& failure) {
    if (failure) self->note_failure(failure);
    self->is_sending_ = false;
    self->changed_.notify();
  };
  is_sending_ = true;
  start_coroutine(client_.executor(), std::move(task), std::move(on_end));
}

Awaitable<void> StreamPair::join_sending() {
  while (is_sending_) co_await changed_.wait();
}

Awaitable<StreamPair::PumpEnd> StreamPair::pump(Stream& from, Stream& to, Flow flow) {
  uint8_t large_pieces = 0;
  for (Io written = Io::ok; written == Io::ok;) {
    if (from.buffered().empty()) {
      Pipes::Lease pipe;
      if (from.is_bulk() && !from.has_layer() && !to.has_layer()) {
        const bool has_input = co_await from.await_input();
        if (!has_input) co_return PumpEnd::source_failed;
        pipe = take_pipe();
      }
      if (pipe) {
        const size_t size = from.fill_pipe(pipe);
        if (!account(flow, size)) co_return PumpEnd::source_failed;
        // A backlog goes in a few pieces in a row, which wakes both peers less often.
        if (size >= Pipes::pipe_bytes / 2 && ++large_pieces % max_pieces_in_a_row != 0) from.expect_input();
        written = co_await to.write_from_pipe(pipe, size);
        continue;
      }
      const Io read = co_await from.fill();
      if (read != Io::ok) co_return read == Io::ended ? PumpEnd::ended : PumpEnd::source_failed;
    }
    std::string piece = from.take_buffered();
    edit(flow, piece);
    if (!account(flow, piece.size())) co_return PumpEnd::source_failed;
    if (const std::string_view rest = to.write_at_once(piece); !rest.empty()) written = co_await to.write(rest);
  }
  co_return PumpEnd::sink_failed;
}

Awaitable<void> StreamPair::send_up() {
  const bool may_pass = co_await check_opening();
  PumpEnd end = PumpEnd::source_failed;
  if (may_pass) end = co_await pump(client_, upstream_, Flow::up);
  if (end == PumpEnd::sink_failed) {
    upstream_has_failed_ = true;
  } else if (end == PumpEnd::ended && !client_has_failed_) {
    note_end(Flow::up);
    if (!is_cut_) co_await upstream_.end_sending();
  } else if (!upstream_has_failed_) {
    client_has_failed_ = true;
    co_await upstream_.flush();
    cut(Side::client);
  }
}

Awaitable<void> StreamPair::relay() {
  start_sending(send_up());
  const PumpEnd end = co_await pump(upstream_, client_, Flow::down);
  if (end == PumpEnd::sink_failed) {
    client_has_failed_ = true;
  } else if (end == PumpEnd::ended && !upstream_has_failed_) {
    note_end(Flow::down);
    // Otherwise the close that follows says the same.
    if (!is_cut_ && (is_sending_ || client_.needs_explicit_end())) co_await client_.end_sending();
  } else if (!client_has_failed_) {
    upstream_has_failed_ = true;
    co_await client_.flush();
    cut(Side::upstream);
  }
  if (is_sending_) co_await join_sending();
  if (client_has_failed_) cut(Side::client);
  if (upstream_has_failed_) cut(Side::upstream);
}

void StreamPair::close_after_relay() {
  if (is_cut_) client_.reset();
  // A reset could discard the last of what such a client has sent.
  if (is_cut_ && (client_has_failed_ || !client_only_left())) upstream_.reset();
  client_.close();
  upstream_.close();
}

}  // namespace postern
