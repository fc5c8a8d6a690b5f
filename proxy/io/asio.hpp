#pragma once

#include <utility>  // Boost 1.81's awaitable.hpp needs it.

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <exception>
#include <functional>

#include "base/fd.hpp"

// The proxy asks Asio only when a descriptor is ready, and then makes the system call itself. So a
// connection that is waiting holds no buffer, and every step yields to the other connections.

namespace postern {

namespace asio = boost::asio;

template <typename Result>
using Task = asio::awaitable<Result>;
using Descriptor = asio::posix::stream_descriptor;

Descriptor adopt(asio::io_context& loop, Fd fd);

// False if the wait was cancelled.
Task<bool> until_ready(Descriptor& descriptor, Descriptor::wait_type what);

// Runs `task` beside the caller. `ended` gets its exception, if it threw one.
void start_task(asio::io_context& loop, Task<void> task, std::function<void(const std::exception_ptr&)> ended);

// For tasks that the proxy cannot do without: their exception leaves the loop, and ends the process.
inline void end_loop_on_failure(const std::exception_ptr& failure) {
  if (failure) std::rethrow_exception(failure);
}

// Runs `work` on the loop's thread. May be called from any thread.
void post_to(asio::io_context& loop, std::function<void()> work);

// Lets a coroutine sleep until it is told to look again. Wake-ups may be early: wait in a loop.
class Wakeup {
 public:
  explicit Wakeup(asio::io_context& loop) : timer_(loop) {}

  Task<void> wait(Deadline until = no_deadline);
  void notify() { timer_.cancel(); }

 private:
  asio::steady_timer timer_;
};

}  // namespace postern
