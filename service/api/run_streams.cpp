#include "service/api/run_streams.hpp"

#include <poll.h>

namespace postern {

OutputStreams::OutputStreams(const Executor& executor, RunStreams streams)
    : streams_{std::move(streams.output), std::move(streams.errors)},
      watched_(make_descriptor(executor, duplicate(events_.fd()))),
      timeout_(executor, [this] { watched_.cancel(); }) {
  for (const Fd& stream : streams_) events_.add(stream.get(), POLLIN);
}

Awaitable<std::optional<OutputStreams::Piece>> OutputStreams::next(Deadline deadline) {
  timeout_.set(deadline);
  while (!have_ended() && Clock::now() < deadline) {
    co_await until_ready(watched_, Direction::read);
    for (const size_t index : {1 - last_, last_}) {
      Fd& stream = streams_.at(index);
      if (!stream || !wait_readable(stream.get(), Clock::now())) continue;
      last_ = index;
      Piece piece{index == 1, {}};
      if (!read_some(stream.get(), piece.bytes, Clock::now())) {
        events_.remove(stream.get());
        stream.reset();
      }
      co_return piece;
    }
  }
  co_return std::nullopt;
}

void OutputStreams::abandon() {
  streams_ = {};
  watched_.cancel();
}

Awaitable<bool> write_input(Descriptor& input, std::string bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    boost::system::error_code error;
    rest.remove_prefix(input.write_some(asio::buffer(rest), error));
    if (error && error != asio::error::would_block) co_return false;
    if (error) co_await until_ready(input, Direction::write);
  }
  co_return true;
}

}  // namespace postern
