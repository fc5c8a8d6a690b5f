#include "proxy/server/own_addresses.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

#include "base/error.hpp"
#include "deny/socket_address.hpp"

namespace postern {

std::vector<Address> own_addresses() {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "list this host's addresses (it needs AF_NETLINK)");
  const std::unique_ptr<ifaddrs, FreeWith<::freeifaddrs>> owner{first};
  std::vector<Address> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (const auto endpoint = to_endpoint(entry->ifa_addr)) addresses.push_back(endpoint->address);
  }
  return addresses;
}

Fd watch_address_changes() {
  constexpr std::string_view action = "watch this host's addresses (it needs AF_NETLINK)";
  Fd watch{checked(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE), action)};
  const sockaddr_nl groups{AF_NETLINK, 0, 0, RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
  checked(::bind(watch.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups), action);
  return watch;
}

void drain_address_changes(int watch) {
  char ignored = 0;
  while (::recv(watch, &ignored, 1, 0) >= 0 || errno == ENOBUFS) {
  }
}

}  // namespace postern
