#pragma once

#include <sys/socket.h>

#include <optional>

#include "deny/address.hpp"

namespace postern {

// An endpoint in the form that the socket calls take.
class SocketAddress {
 public:
  explicit SocketAddress(const Endpoint& endpoint);

  int family() const { return storage_.ss_family; }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const;

 private:
  sockaddr_storage storage_{};
};

// Nothing unless it is IPv4 or IPv6.
std::optional<Endpoint> to_endpoint(const sockaddr* address);

}  // namespace postern
