#pragma once

#include <map>
#include <string>

#include "allowlist/keys.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "deny/address.hpp"
#include "runner/spec/spec.hpp"

namespace postern {

struct ResourceSettings {
  Profile profile = Profile::dev_allows_degraded;
  std::string state_folder = "/var/lib/postern";
  std::string cgroup{};  // A delegated v2 folder. Empty to look for one.
};

struct BwrapSettings {
  std::string program{};  // Empty for the system's. PATH is never searched: a workload may have written to it.
  std::string pinned_sha256{};  // If set, any other bubblewrap is refused.
};

struct ClusterSettings {
  std::string kubeconfig{};  // Empty to look for one.
  std::string space = "postern";
  std::optional<PrivateKey> signing_key{};
  std::string pod_template{};   // Empty for the built-in one.
  std::string postern_image{};  // Empty for the template's.
  std::optional<Endpoint> proxy{};
  std::vector<Address> dns{};
  std::chrono::milliseconds start_time = std::chrono::minutes{5};
  bool is_long_lived = false;  // Then it clears up after dead launchers even while it has no run.
};

// What a command that starts sandboxes needs to know of this host.
struct HostSettings {
  ResourceSettings resources{};
  BwrapSettings bwrap{};
  std::string runtime = variable("SANDBOX_RUNTIME");  // Empty for bwrap.
  std::string runsc{};                                // Empty for the system's.
  std::string chromium{};                             // Empty for Debian's.
  std::string gate_folder = "/etc/postern/gate";
  std::string image{};
  ClusterSettings cluster{};
  size_t spares = 0;  // The most sandboxes to build ahead.
};

enum class RuntimeKind { bwrap, runsc, docker, kubernetes };
std::string_view token(RuntimeKind runtime);
constexpr bool takes_image(RuntimeKind runtime) { return runtime >= RuntimeKind::docker; }

// Throws a Refusal if there is no such runtime as `host` names.
RuntimeKind runtime_of(const HostSettings& host);

// For what knows only the runtimes on this host. Throws a Refusal for the others.
bool wants_gvisor(const HostSettings& host);

// Each throws if the program is missing.
std::string find_bubblewrap(const BwrapSettings& settings);
std::string find_runsc(const HostSettings& host);
std::string find_runc();
std::string find_chromium(const HostSettings& host);

using Hashes = std::map<std::string, std::string>;  // SHA-256, by name.

inline bool is_of_image(const Hashes& hashes) { return hashes.contains("workloadImage"); }

// "runsc", and "gvisorBin" if the folder gvisor-bin is beside it. Since August 2026, gVisor's kernel is a program
// in that folder. Throws if any of it cannot be read.
Hashes gvisor_hashes(const std::string& runsc);

// All that a result depends on: this program, what it carries, and the runtime and Chromium if they are there.
Hashes hashes_in_use(const HostSettings& host);

}  // namespace postern
