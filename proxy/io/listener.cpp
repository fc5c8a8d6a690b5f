#include "proxy/io/listener.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "deny/socket_address.hpp"
#include "proxy/io/stream.hpp"

namespace postern {
namespace {

constexpr int accepts_per_turn = 32;
constexpr std::chrono::milliseconds shortage_pause{50};

}  // namespace

struct Listener::State {
  Descriptor socket;
  Handler handler;
  Wakeup pause;

  // False if descriptors or memory have run out. Connections then wait in the kernel's queue.
  bool accept_some() {
    for (int count = 0; count < accepts_per_turn; ++count) {
      sockaddr_storage storage{};
      socklen_t size = sizeof storage;
      auto* address = reinterpret_cast<sockaddr*>(&storage);
      Fd accepted{::accept4(socket.native_handle(), address, &size, SOCK_CLOEXEC | SOCK_NONBLOCK)};
      if (!accepted) return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
      try {
        handler(std::move(accepted), to_endpoint(address).value().address);
      } catch (const std::exception&) {
        return false;
      }
    }
    return true;
  }
};

Task<void> Listener::accept_all(std::shared_ptr<State> state) {
  while (state->socket.is_open()) {
    co_await until_ready(state->socket, Descriptor::wait_read);
    if (!state->socket.is_open() || state->accept_some()) continue;
    co_await state->pause.wait(Clock::now() + shortage_pause);
  }
}

Listener::Listener(asio::io_context& loop, Fd socket, Handler handler) {
  tune_socket(socket.get());
  state_ = std::make_shared<State>(State{adopt(loop, std::move(socket)), std::move(handler), Wakeup{loop}});
  start_task(loop, accept_all(state_), end_loop_on_failure);
}

Listener::~Listener() {
  boost::system::error_code ignored;
  state_->socket.close(ignored);
}

}  // namespace postern
