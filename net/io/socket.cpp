#include "net/io/socket.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "deny/socket_address.hpp"

namespace postern {
namespace {

void set_option(int socket, int level, int option, int value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

}  // namespace

Socket make_socket(const Executor& executor, Fd fd) {
  Socket socket{executor};
  boost::system::error_code error;
  socket.assign(asio::ip::tcp::v6(), fd.get(), error);
  if (!error) {
    fd.release();
    socket.non_blocking(true, error);
  }
  if (error) throw SystemError("watch a socket", error.value());
  return socket;
}

bool is_quiet(Socket& socket) {
  char byte = 0;
  return ::recv(socket.native_handle(), &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

void send_without_delay(int socket) { set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1); }

void send_without_pacing(int listener) {
  constexpr std::string_view algorithm = "reno";
  ::setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, algorithm.data(), algorithm.size());
}

void end_handshake_with_first_bytes(int socket) { set_option(socket, IPPROTO_TCP, TCP_QUICKACK, 0); }

void send_keep_alive_probes(int socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);  // Also keeps a quiet stream alive through NAT.
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 20);
}

int unacknowledged_bytes(int socket) {
  int bytes = 0;
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || info.tcpi_state == TCP_CLOSE) return 0;
  return ::ioctl(socket, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

Awaitable<Fd> async_connect_to(Endpoint endpoint, Deadline deadline) {
  const SocketAddress address{endpoint};
  // Asio would make the socket without close-on-exec.
  Fd fd{checked(::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket")};
  send_without_delay(fd.get());
  const Executor executor = co_await asio::this_coro::executor;
  Socket socket = make_socket(executor, std::move(fd));
  Alarm timeout{executor, [&socket] { socket.cancel(); }};
  timeout.set(deadline);
  Socket::endpoint_type peer;
  std::memcpy(peer.data(), address.get(), address.size());
  const auto outcome = co_await socket.async_connect(peer, asio::as_tuple(asio::use_awaitable_t<Executor>{}));
  const int error = std::get<0>(outcome).value();
  if (error != 0) throw SystemError("connect to " + endpoint.text(), error == ECANCELED ? ETIMEDOUT : error);
  co_return Fd{socket.release()};
}

}  // namespace postern
