#include "net/io/stream.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "net/io/resume.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

constexpr size_t bulk_bytes = 16384;

bool must_wait(const error_code& error) {
  return error == asio::error::would_block || error == asio::error::interrupted;
}

// It ends when the socket is ready, or the wait is cancelled.
auto ready_for(Socket& socket, Socket::wait_type wanted) {
  return until_resumed([&socket, wanted](auto resume) {
    socket.async_wait(
        wanted, [resume = std::move(resume)](const error_code& /*cancelled*/) mutable { std::move(resume)(); });
  });
}

Awaitable<Io> ending_in(Io outcome) { co_return outcome; }

void set_linger(Socket& socket, bool resets) {
  // Not with set_option, after which Asio would undo it in the socket's destructor.
  const ::linger setting{resets ? 1 : 0, 0};
  ::setsockopt(socket.native_handle(), SOL_SOCKET, SO_LINGER, &setting, sizeof setting);
}

}  // namespace

Awaitable<Io> Layer::read_below(std::string& into) {
  return below_ ? below_->read(into) : stream_.read_socket(into);
}

Awaitable<Io> Layer::write_below(std::string_view bytes) {
  return below_ ? below_->write(bytes) : stream_.write_socket(bytes);
}

Stream::Stream(const Executor& executor) : socket_(executor) {}

Stream::Stream(const Executor& executor, Fd socket) : socket_(make_socket(executor, std::move(socket))) {}

Stream::~Stream() = default;

void Stream::attach(Socket socket, std::string unread) {
  close();
  socket_ = std::move(socket);
  buffer_ = std::move(unread);
}

Socket Stream::detach() { return std::move(socket_); }

void Stream::add_layer(std::unique_ptr<Layer> layer) {
  layer->below_ = std::move(layer_);
  layer_ = std::move(layer);
  is_bulk_ = false;
}

Awaitable<bool> Stream::await_input() {
  if (is_usable() && !may_have_input_ && !layer_) {
    co_await ready_for(socket_, Socket::wait_read);
    may_have_input_ = true;
  }
  co_return is_usable();
}

Awaitable<Io> Stream::fill() {
  buffer_.erase(0, std::exchange(used_, 0));
  if (!layer_) return read_socket(buffer_);
  return is_usable() ? layer_->read(buffer_) : ending_in(Io::failed);
}

// It waits first and reads then, so that all of a thread's streams can share one buffer. That also gives a peer
// that always has more only one read in each turn.
Awaitable<Io> Stream::read_socket(std::string& into) {
  while (is_usable()) {
    if (!std::exchange(may_have_input_, false)) co_await ready_for(socket_, Socket::wait_read);
    if (!is_usable()) break;
    // It is on the heap, since each thread of the program would otherwise have to clear one when it starts.
    static thread_local const auto scratch = std::make_unique_for_overwrite<std::array<char, read_bytes>>();
    error_code error;
    const size_t size = socket_.read_some(asio::buffer(*scratch), error);
    if (must_wait(error)) continue;
    if (error) co_return error == asio::error::eof && !has_failed_ ? Io::ended : Io::failed;
    is_bulk_ = size >= bulk_bytes;
    into.append(scratch->data(), size);
    co_return Io::ok;
  }
  co_return Io::failed;
}

size_t Stream::fill_pipe(Pipes::Lease& pipe) {
  const ssize_t size =
      ::splice(socket_.native_handle(), nullptr, pipe->write.get(), nullptr, Pipes::pipe_bytes, SPLICE_F_NONBLOCK);
  has_failed_ |=
      size < 0 && errno != EAGAIN && errno != EINTR && errno != EINVAL && errno != ENOSYS && errno != ENOMEM;
  // Splicing stops at urgent data, so after one that moved nothing comes a plain read.
  may_have_input_ = size <= 0;
  is_bulk_ = size >= static_cast<ssize_t>(bulk_bytes);
  pipe.get_deleter().is_empty = size <= 0;
  return size > 0 ? static_cast<size_t>(size) : 0;
}

Awaitable<Io> Stream::write_from_pipe(Pipes::Lease& pipe, size_t size) {
  while (size > 0) {
    if (!is_usable()) co_return Io::failed;
    const ssize_t moved =
        ::splice(pipe->read.get(), nullptr, socket_.native_handle(), nullptr, size, SPLICE_F_NONBLOCK);
    if (moved > 0) {
      size -= static_cast<size_t>(moved);
    } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
      co_await ready_for(socket_, Socket::wait_write);
    } else {
      co_return Io::failed;
    }
  }
  pipe.get_deleter().is_empty = true;
  co_return Io::ok;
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

void Stream::put_back(std::string_view bytes) { buffer_.replace(0, std::exchange(used_, 0), bytes); }

Awaitable<Io> Stream::write(std::string_view bytes) {
  if (!layer_) return write_socket(bytes);
  if (bytes.empty()) return ending_in(Io::ok);
  return is_usable() ? layer_->write(bytes) : ending_in(Io::failed);
}

std::string_view Stream::write_at_once(std::string_view bytes) {
  if (layer_ || !is_usable() || bytes.empty()) return bytes;
  error_code fails_again_in_write;
  return bytes.substr(socket_.write_some(asio::buffer(bytes), fails_again_in_write));
}

Awaitable<Io> Stream::write_socket(std::string_view bytes) {
  while (!bytes.empty()) {
    if (!is_usable()) co_return Io::failed;
    error_code error;
    bytes.remove_prefix(socket_.write_some(asio::buffer(bytes), error));
    if (error && !must_wait(error)) co_return Io::failed;
    if (error) co_await ready_for(socket_, Socket::wait_write);
  }
  co_return Io::ok;
}

Awaitable<void> Stream::flush() {
  Deadline give_up = Clock::now() + 5s;
  int before = unacknowledged_bytes(socket_.native_handle());
  while (before > 0 && is_usable() && Clock::now() < give_up) {
    co_await sleep_until(Clock::now() + 10ms);
    const int now = unacknowledged_bytes(socket_.native_handle());
    if (std::exchange(before, now) != now) give_up = Clock::now() + 5s;
  }
}

void Stream::interrupt() {
  is_interrupted_ = true;
  error_code is_closed;
  socket_.cancel(is_closed);
}

void Stream::set_deadline(Deadline when) {
  if (!deadline_) deadline_ = std::make_unique<Alarm>(executor(), [this] { interrupt(); });
  deadline_->set(when);
}

bool Stream::has_hung_up() { return is_open() && wait_for(socket_.native_handle(), POLLRDHUP, Clock::now()); }

bool Stream::has_input_in_kernel() const {
  error_code is_closed;
  return socket_.available(is_closed) > 0;
}

void Stream::reset_unless_ended() { set_linger(socket_, resets_on_close_ = true); }

Awaitable<void> Stream::end_sending() {
  if (layer_ && is_usable()) co_await layer_->end_sending();
  if (std::exchange(resets_on_close_, false)) set_linger(socket_, false);
  error_code is_gone;
  socket_.shutdown(Socket::shutdown_send, is_gone);
}

Awaitable<void> Stream::linger() {
  co_await end_sending();
  for (Io io = Io::ok; io == Io::ok;) {
    consume(buffered().size());
    io = co_await read_socket(buffer_);
  }
}

void Stream::close() {
  error_code is_closed_anyway;
  socket_.close(is_closed_anyway);
  may_have_input_ = is_bulk_ = has_failed_ = resets_on_close_ = false;
  consume(buffered().size());
}

void Stream::reset() {
  if (is_open()) set_linger(socket_, true);
  close();
}

}  // namespace postern
