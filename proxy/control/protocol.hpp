#pragma once

#include "allowlist/allowlist.hpp"
#include "allowlist/representations.hpp"
#include "base/helper.hpp"
#include "net/sockets/transparent.hpp"
#include "proxy/credentials/credential.hpp"
#include "proxy/inspection/authority.hpp"
#include "proxy/policy/questions.hpp"
#include "proxy/policy/recent_requests.hpp"
#include "proxy/policy/settings.hpp"
#include "proxy/policy/traffic.hpp"

// What the proxy for sandboxes and its parent say to each other. The parent sends Configure, any number of
// SharedRules, and Serve. From then on either side may send at any time. Each request has a number, which its
// answer repeats, so answers come in any order and no request waits for another.

namespace postern::control {

struct Configure {
  ProxySettings settings;
  Fd audit;  // None for no log.
};

// Every run gets these. A long list comes in several messages.
struct SharedRules {
  std::vector<WrittenRule> rules;
};

struct Serve {};

using SetupMessage = std::variant<Configure, SharedRules, Serve>;

// For a run some of whose connections are decrypted.
struct Inspection {
  InspectionScope scope;
  AuthorityKeys authority;
  Certificates trusted;
  std::vector<Placeholder> placeholders{};
  Fd credential_helper{};  // None without placeholders.
};

// Serves a listener for one run, with rules for that run alone.
struct AttachRun {
  std::string run;
  Fd listener;  // None if its connections come as ServeConnection.
  std::vector<std::string> rules;
  bool is_learning = false;
  TransparentSockets transparent{};  // None for a run without transparent connections.
  std::vector<uint16_t> host_ports{};
  std::optional<std::chrono::milliseconds> ask_timeout{};  // For --ask.
  bool keeps_recent_requests = false;
  std::optional<Inspection> inspection{};
};

// Replaces the rules that are for one run alone, and closes what the new ones forbid.
struct ChangeRules {
  std::string run;
  std::vector<std::string> rules;
};

// Replaces the shared list likewise, once its last part has come.
struct ChangeSharedRules {
  std::optional<SharedRules> part;  // Nothing if the list is broken, and so allows nothing.
  bool is_last = true;
};

// The answer is the run's Activity.
struct Observe {
  std::string run;
  uint64_t last_event = 0;  // The number of the last that is known.
};

struct Activity {
  std::vector<RequestEvent> events;
  std::vector<Question> questions;
};

// The answer is the run's Traffic so far.
struct GetTraffic {
  std::string run;
};

struct ServeConnection {
  std::string run;
  Fd connection;
};

// Closes the run's listener and its connections. The answer is its Traffic.
struct DetachRun {
  std::string run;
};

struct SetCeiling {
  std::optional<std::vector<std::string>> rules;  // Nothing if the ceiling is broken.
};

// The answer is Failed, with a code, unless a caller's rules are valid and within the ceiling.
struct VetRules {
  std::vector<std::string> rules;
};

// The answer is the Routes that a sandbox with these rules needs.
struct FindRoutes {
  std::vector<std::string> rules;
};

struct Routes {
  std::vector<Cidr> ranges;
};

// The answer is the InspectionScope that a run with these rules needs, under the shared list and the ceiling.
struct FindScope {
  std::vector<std::string> rules;
};

struct ProxyRequest {
  uint64_t number = 0;
  std::variant<AttachRun, ChangeRules, ChangeSharedRules, Observe, ServeConnection, DetachRun, SetCeiling, VetRules,
               FindRoutes, FindScope, GetTraffic>
      content;
};

struct ProxyAnswer {
  uint64_t number = 0;
  std::variant<Done, Traffic, Activity, Routes, InspectionScope, Failed> content;
};

// Beside answers, the proxy says unasked how it is confined, once it is ready, and why it has to stop.
using FromProxy = std::variant<ProxyAnswer, Confinement, Failed>;

// A run is not attached if its rules have taken longer to read. The parent waits twice as long, so it never gives
// up on a run that is then served.
inline constexpr std::chrono::seconds attach_timeout{60};

}  // namespace postern::control
