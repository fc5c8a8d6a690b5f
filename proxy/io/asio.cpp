#include "proxy/io/asio.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace postern {

Descriptor adopt(asio::io_context& loop, Fd fd) {
  Descriptor descriptor{loop, fd.get()};
  fd.release();
  return descriptor;
}

Task<bool> until_ready(Descriptor& descriptor, Descriptor::wait_type what) {
  boost::system::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  co_await descriptor.async_wait(what, token);
  co_return !error;
}

void start_task(asio::io_context& loop, Task<void> task, std::function<void(const std::exception_ptr&)> ended) {
  asio::co_spawn(loop, std::move(task), std::move(ended));
}

void post_to(asio::io_context& loop, std::function<void()> work) { asio::post(loop, std::move(work)); }

Task<void> Wakeup::wait(Deadline until) {
  if (timer_.expiry() != until) timer_.expires_at(until);
  boost::system::error_code cancelled;
  auto token = asio::redirect_error(asio::use_awaitable, cancelled);
  co_await timer_.async_wait(token);
}

}  // namespace postern
