#pragma once

#include "allowlist/inspection_scope.hpp"
#include "allowlist/representations.hpp"
#include "base/helper.hpp"
#include "proxy/credentials/credential.hpp"
#include "proxy/inspection/certificates.hpp"

// What the launcher and the door say to each other, before the channel becomes sandbox-init's.

namespace postern::door {

inline constexpr unsigned protocol_version = 5;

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
  std::chrono::milliseconds timeout;
};
struct Reached {
  std::vector<Destination> destinations;
};

// The cluster's proxy, and a grant for it.
struct ProxyAccess {
  Endpoint proxy;
  std::string token;
};

// Asks the proxy for a tunnel.
struct TryProxy {
  ProxyAccess access;
  std::string target;
};
struct ProxyAnswer {
  std::string text;  // The start of its response, or why there is none.
};

// Relays the workload's connections to the proxy from now on.
struct StartRelay {
  ProxyAccess access;
};

// In place of that, for a run whose requests must be read: starts a proxy of its own, in front of the cluster's.
struct StartOwnProxy {
  ProxyAccess access;
  std::string run;
  std::vector<std::string> rules;
  std::optional<std::vector<std::string>> ceiling;
  InspectionScope scope;
  std::vector<Credential> credentials;
  Certificates trusted;
};
struct OwnProxyStarted {
  std::string authority;  // Its certificate.
  InspectionScope inspectable;
  std::vector<Placeholder> placeholders;
  std::map<std::string, Confinement> helpers;
  Fd channel;  // It takes GetTraffic, and answers with an optional Traffic.
};
struct GetTraffic {
  bool is_last = false;  // Then the proxy serves nothing more.
};

// Adds to /sandbox.
struct AddFiles {
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> links;
  bool has_own_program = false;
};

// Hands the channel to sandbox-init.
struct Admit {};

using Request = std::variant<Greet, TryToReach, TryProxy, StartRelay, StartOwnProxy, AddFiles, Admit>;
using Answer = std::variant<Greeting, Reached, ProxyAnswer, Done, Failed, OwnProxyStarted>;

}  // namespace postern::door
