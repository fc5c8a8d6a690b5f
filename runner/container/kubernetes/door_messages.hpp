#pragma once

#include "allowlist/representations.hpp"

// What the launcher and the door say to each other, before the channel becomes sandbox-init's.

namespace postern::door {

inline constexpr unsigned protocol_version = 4;

struct Greet {};
struct Greeting {
  unsigned version = 0;
  std::map<std::string, std::string> hashes;  // Of what `install` has put in place.
};

struct Destination {
  Endpoint endpoint;
  bool is_dns = false;  // Over UDP. Otherwise it is tried with a TCP connection.
};
struct TryToReach {
  std::vector<Destination> destinations;
};
struct Reached {
  std::vector<Destination> destinations;
};

// Relays the workload's connections to the proxy from now on, and tries the grant.
struct UseProxy {
  Endpoint proxy;
  std::string token;
};
struct ProxyAnswer {
  std::string text;  // The start of its response, or why there is none.
};

// Hands the channel to sandbox-init.
struct Admit {};

using Request = std::variant<Greet, TryToReach, UseProxy, Admit>;
using Answer = std::variant<Greeting, Reached, ProxyAnswer, Done, Failed>;

}  // namespace postern::door
