#include "base/relay.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"

namespace postern {

Relay::Relay(Fd near, Fd far) : ends_{std::move(near), std::move(far)} {
  for (const Fd& end : ends_) checked(::fcntl(end.get(), F_SETFL, O_NONBLOCK), "prepare a relay");
}

void Relay::send_first(std::string to_near, std::string to_far) {
  flows_[0].pending = std::move(to_far);
  flows_[1].pending = std::move(to_near);
}

void Relay::filter(Filter from_near, Filter from_far) {
  flows_[0].filter = std::move(from_near);
  flows_[1].filter = std::move(from_far);
}

Relay::Events Relay::wanted() const {
  Events events{};
  for (size_t end = 0; end < 2; ++end) {
    const bool reads = flows_[end].pending.empty() && !flows_[end].has_ended;
    const bool writes = !flows_[1 - end].pending.empty();
    // A hangup is reported even if nothing is asked for.
    events[end] = {reads || writes ? ends_[end].get() : -1,
                   static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0)), 0};
  }
  return events;
}

void Relay::Flow::move(const Fd& from, const Fd& to) {
  if (pending.empty() && !has_ended) {
    std::array<char, 65536> buffer;
    const ssize_t count = ::read(from.get(), buffer.data(), buffer.size());
    if (count > 0) pending.assign(buffer.data(), static_cast<size_t>(count));
    if (count > 0 && filter) filter(pending);
    has_ended = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  }
  if (pending.empty()) return;
  const ssize_t count = ::write(to.get(), pending.data(), pending.size());
  if (count >= 0) {
    pending.erase(0, static_cast<size_t>(count));
  } else if (errno != EAGAIN && errno != EINTR) {
    pending.clear();
    has_ended = true;
  }
}

void Relay::step() {
  const bool had_ended = near_has_ended();
  flows_[0].move(ends_[0], ends_[1]);
  if (near_has_ended() && !had_ended) ::shutdown(ends_[1].get(), SHUT_WR);
  flows_[1].move(ends_[1], ends_[0]);
}

bool Relay::await(Deadline deadline) const {
  Events events = wanted();
  return ::poll(events.data(), events.size(), poll_timeout(deadline)) != 0;
}

}  // namespace postern
