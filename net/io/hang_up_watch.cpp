#include "net/io/hang_up_watch.hpp"

#include <poll.h>

namespace postern {

struct HangUpWatch::State {
  Descriptor events;
  std::function<void()> action;

  // Asio may end a wait for an event of a descriptor that has just been closed, so this looks for itself.
  // NOLINTBEGIN(misc-no-recursion): the handler is called later.
  static void wait(const std::shared_ptr<State>& watching) {
    watching->events.async_wait(Descriptor::wait_read,
                                [weak = std::weak_ptr{watching}](const boost::system::error_code& cancelled) {
                                  const std::shared_ptr<State> state = weak.lock();
                                  if (!state || cancelled) return;
                                  if (!wait_readable(state->events.native_handle(), Clock::now()))
                                    return wait(state);
                                  state->action();
                                });
  }
  // NOLINTEND(misc-no-recursion)
};

HangUpWatch::HangUpWatch(Stream& stream, std::function<void()> action) {
  const EventSet events;
  events.add(stream.socket().native_handle(), POLLRDHUP);
  state_ =
      std::make_shared<State>(State{make_descriptor(stream.executor(), duplicate(events.fd())), std::move(action)});
  State::wait(state_);
}

}  // namespace postern
