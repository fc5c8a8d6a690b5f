#include "base/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "base/error.hpp"

namespace postern {

void Fd::reset(int fd) {
  const int saved = errno;
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
  errno = saved;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

Fd make_event() { return Fd{checked(::eventfd(0, EFD_CLOEXEC), "create an event")}; }

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a pair of sockets");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

Fd make_timer() { return Fd{checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "create a timer")}; }

void set_timer(const Fd& timer, Deadline when) {
  itimerspec setting{};
  if (when != no_deadline) {
    const int64_t nanoseconds = std::max<int64_t>(std::chrono::nanoseconds{when - Clock::now()}.count(), 1);
    setting.it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  }
  checked(::timerfd_settime(timer.get(), 0, &setting, nullptr), "set a timer");
}

EventSet::EventSet() : set_(checked(::epoll_create1(EPOLL_CLOEXEC), "create an epoll set")) {}

void EventSet::add(int member, short events) const {
  epoll_event event{static_cast<uint32_t>(events), {}};
  if (member >= 0) checked(::epoll_ctl(fd(), EPOLL_CTL_ADD, member, &event), "watch a descriptor");
}

void EventSet::remove(int member) const { ::epoll_ctl(fd(), EPOLL_CTL_DEL, member, nullptr); }

Fd duplicate(int fd) { return Fd{checked(::fcntl(fd, F_DUPFD_CLOEXEC, 3), "duplicate a descriptor")}; }

int poll_timeout(Deadline deadline) {
  if (deadline == no_deadline) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT_MAX));
}

bool wait_for(int fd, short events, Deadline deadline) {
  pollfd watched{fd, events, 0};
  for (;;) {
    const int ready = ::poll(&watched, 1, poll_timeout(deadline));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) throw_errno("wait for a descriptor");
    if (Clock::now() >= deadline) return false;
  }
}

bool wait_readable(int fd, Deadline deadline) { return wait_for(fd, POLLIN, deadline); }

bool is_any_readable(const std::vector<int>& descriptors) {
  return std::ranges::any_of(descriptors, [](int fd) { return wait_readable(fd, Clock::now()); });
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {
      wait_for(fd, POLLOUT, no_deadline);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool read_some(int fd, std::string& into, Deadline deadline) {
  std::array<char, 65536> chunk;  // NOLINT(*-member-init): filled by read.
  while (wait_readable(fd, deadline)) {
    errno = 0;
    const ssize_t size = ::read(fd, chunk.data(), chunk.size());
    if (size < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (size <= 0) return false;
    into.append(chunk.data(), static_cast<size_t>(size));
    return true;
  }
  errno = ETIMEDOUT;
  return false;
}

std::string read_up_to(int fd, size_t limit, Deadline deadline) {
  std::string bytes;
  while (bytes.size() < limit && read_some(fd, bytes, deadline)) {
  }
  bytes.resize(std::min(bytes.size(), limit));
  return bytes;
}

}  // namespace postern
