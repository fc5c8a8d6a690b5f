#include "netns/sockets.hpp"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>

#include "base/error.hpp"
#include "deny/socket_address.hpp"

namespace postern {

Fd connect_to(const Endpoint& endpoint, Deadline deadline) {
  const SocketAddress address{endpoint};
  Fd socket{checked(::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "create a socket")};
  int error = ::connect(socket.get(), address.get(), address.size()) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    error = ETIMEDOUT;
    socklen_t size = sizeof error;
    if (wait_for(socket.get(), POLLOUT, deadline)) ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) throw SystemError("connect to " + endpoint.text(), error);
  checked(::fcntl(socket.get(), F_SETFL, 0), "make a socket blocking");
  return socket;
}

}  // namespace postern
