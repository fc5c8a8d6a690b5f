#include "runner/inside/protocol/rendezvous.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "base/error.hpp"

namespace postern {
namespace {

constexpr sockaddr_un door_address{AF_UNIX, "\0postern-door"};

Fd make_socket() { return Fd{checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "create a socket")}; }

}  // namespace

Fd listen_on_door_socket() {
  Fd socket = make_socket();
  checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&door_address), sizeof door_address),
          "bind the door's socket");
  checked(::listen(socket.get(), 8), "listen at the door");
  return socket;
}

Channel connect_to_door(const Arrival& arrival) {
  for (const Deadline give_up = Clock::now() + rendezvous_time; Clock::now() < give_up;) {
    Channel door{make_socket()};
    if (::connect(door.fd(), reinterpret_cast<const sockaddr*>(&door_address), sizeof door_address) == 0 &&
        door.send<Arrival>(arrival))
      return door;
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
  }
  throw Error("the Pod's door does not answer");
}

}  // namespace postern
