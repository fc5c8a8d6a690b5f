#include "proxy/io/stream.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <poll.h>
#include <array>
#include <cerrno>

namespace postern {
namespace {

using namespace std::chrono_literals;

void set_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

// Bytes that the peer has not acknowledged. None if the connection is dead.
int unacknowledged(int socket) {
  int bytes = 0;
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || info.tcpi_state == TCP_CLOSE) return 0;
  return ::ioctl(socket, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

// Catches another protocol at its first byte, where waiting for a blank line would hang.
bool could_begin_head(MessageKind kind, std::string_view bytes) {
  if (kind == MessageKind::response) return std::string_view{"HTTP/"}.starts_with(bytes.substr(0, 5));
  return bytes.empty() || (bytes.front() >= ' ' && bytes.front() <= '~');
}

}  // namespace

void Stream::attach(Descriptor socket) {
  close();
  socket_ = std::move(socket);
}

Descriptor Stream::detach() { return std::move(socket_); }

Task<Io> Stream::fill() {
  static thread_local std::array<char, read_bytes> scratch;
  while (!interrupted_) {
    const bool ready = co_await until_ready(socket_, Descriptor::wait_read);
    if (!ready || interrupted_) break;
    const ssize_t size = ::recv(socket_.native_handle(), scratch.data(), scratch.size(), 0);
    if (size == 0) co_return Io::ended;
    if (size > 0) {
      buffer_.erase(0, std::exchange(used_, 0));
      buffer_.append(scratch.data(), static_cast<size_t>(size));
      co_return Io::ok;
    }
    if (errno != EAGAIN && errno != EINTR) break;
  }
  co_return Io::failed;
}

void Stream::consume(size_t size) {
  used_ += size;
  if (used_ < buffer_.size()) return;
  used_ = 0;
  std::string{}.swap(buffer_);
}

std::string Stream::take_buffered() {
  buffer_.erase(0, std::exchange(used_, 0));
  return std::exchange(buffer_, {});
}

Task<Io> Stream::write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (interrupted_) co_return Io::failed;
    const ssize_t size = ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size >= 0) {
      bytes.remove_prefix(static_cast<size_t>(size));
      continue;
    }
    if (errno != EAGAIN && errno != EINTR) co_return Io::failed;
    const bool ready = co_await until_ready(socket_, Descriptor::wait_write);
    if (!ready) co_return Io::failed;
  }
  co_return Io::ok;
}

Task<void> Stream::flush(Wakeup& pause) {
  Deadline give_up = Clock::now() + 5s;
  int before = unacknowledged(socket_.native_handle());
  while (before > 0 && !interrupted_ && Clock::now() < give_up) {
    co_await pause.wait(Clock::now() + 10ms);
    const int now = unacknowledged(socket_.native_handle());
    if (std::exchange(before, now) != now) give_up = Clock::now() + 5s;
  }
}

void Stream::interrupt() {
  interrupted_ = true;
  boost::system::error_code not_open;
  socket_.cancel(not_open);
}

bool Stream::has_hung_up() { return is_open() && wait_for(socket_.native_handle(), POLLRDHUP, Clock::now()); }

void Stream::shutdown_sending() { ::shutdown(socket_.native_handle(), SHUT_WR); }

void Stream::close() {
  boost::system::error_code ignored;
  socket_.close(ignored);
  consume(buffered().size());
}

void Stream::reset() {
  const linger abort{1, 0};
  if (is_open()) ::setsockopt(socket_.native_handle(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
  close();
}

bool is_quiet(Descriptor& socket) {
  char byte = 0;
  return ::recv(socket.native_handle(), &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

void tune_socket(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);  // Also keeps a quiet stream alive through NAT.
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 20);
}

Task<HeadRead> read_head(Stream& stream, MessageKind kind, size_t limit) {
  size_t searched = 0;
  for (size_t skipped = 0; skipped < limit;) {
    const std::string_view bytes = stream.buffered().substr(0, limit);
    if (bytes.starts_with('\r') || bytes.starts_with('\n')) {  // RFC 9112, section 2.2.
      stream.consume(1);
      ++skipped;
      continue;
    }
    if (!could_begin_head(kind, bytes)) co_return HeadRead{HeadRead::Status::malformed, {}, "it is not HTTP"};
    if (const auto size = find_head_end(bytes, std::exchange(searched, bytes.size()))) {
      auto parsed = parse_head(kind, bytes.substr(0, *size));
      stream.consume(*size);
      if (const auto* bad = std::get_if<Malformed>(&parsed))
        co_return HeadRead{HeadRead::Status::malformed, {}, bad->problem};
      co_return HeadRead{HeadRead::Status::ok, std::get<Head>(std::move(parsed))};
    }
    if (bytes.size() == limit) break;
    const Io io = co_await stream.fill();
    if (io != Io::ok) co_return HeadRead{};
  }
  co_return HeadRead{HeadRead::Status::too_large, {}, "its head is too large"};
}

}  // namespace postern
