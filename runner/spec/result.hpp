#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "allowlist/inspection_scope.hpp"
#include "base/error_code.hpp"
#include "base/helper.hpp"
#include "deny/cidr.hpp"
#include "proxy/policy/traffic.hpp"
#include "runner/spec/spec.hpp"

// Evidence holds what was read back from the kernel, never what was asked for. What could not be
// observed is absent, and is written as null.

namespace postern {

// Of sandbox-init, just before it started the workload, which inherits all of it. Under gVisor, the
// namespaces and the user are those of gVisor's kernel on the host, and the rest is what that kernel says of init.
struct ProcessEvidence {
  std::map<std::string, uint64_t> namespaces;       // Inode numbers, by kind.
  std::map<std::string, std::string> capabilities;  // Hexadecimal masks, by set.
  uint64_t host_user = 0;
  bool no_new_privileges = false;
  uint64_t seccomp_mode = 0;
  uint64_t seccomp_filters = 0;
  std::vector<std::string> interfaces;
  std::vector<Cidr> routes;  // IPv4.
  bool default_route = false;
};

struct LandlockEvidence {
  uint64_t abi = 0;  // Zero if the kernel has no Landlock.
  uint64_t handled_access = 0;
  uint64_t scopes = 0;
  bool applied = false;  // A file that could be read before could not be read after.
};

struct CgroupEvidence {
  unsigned version = 0;  // Zero without cgroups.
  std::optional<uint64_t> memory_max, swap_max, pids_max, io_max;
  std::optional<double> cpus;
  std::optional<uint64_t> memory_peak, pids_peak, cpu_microseconds, oom_kills, forks_refused;
};

struct DiskUse {
  uint64_t bytes_max = 0;
  uint64_t inodes_max = 0;
  uint64_t bytes_used = 0;
  uint64_t inodes_used = 0;
};

struct QuotaEvidence {
  std::optional<uint32_t> project;   // Set if a project quota bounds the workspace.
  std::optional<DiskUse> workspace;  // Absent if nothing bounds it.
  std::optional<DiskUse> scratch;
};

struct NetworkEvidence {
  NetworkMode mode = NetworkMode::off;
  std::optional<Endpoint> proxy;
  bool learning = false;
  std::optional<Traffic> traffic;             // Absent if the proxy could not report.
  std::optional<Cidr> synthetic_range{};      // Set if the sandbox has transparent connections.
  std::string why_not_transparent{};          // If they were wanted, and this kernel cannot do them.
  std::map<uint16_t, uint16_t> host_ports{};  // As in SandboxSpec.
  InspectionScope inspectable{};              // The hosts for which the run's authority may sign.
  std::map<std::string, std::vector<std::string>> credentials{};  // The hosts of each.
};

// What the engine says of a container that it has made.
struct ContainerEvidence {
  std::string engine;  // docker or kubernetes.
  std::string name;
  std::string image;
  std::string image_id;
  std::string node{};
  Limits limits{};
  std::vector<std::string> blocked{};  // What a probe in the Pod failed to reach.
  std::optional<Address> address{};    // A Pod's, and its node's. Only the smoke is told.
  std::optional<Address> node_address{};
};

struct Evidence {
  std::string runtime;                            // bwrap, runsc or runc.
  std::optional<bool> has_gvisors_stack = false;  // Otherwise the workload's sockets are the kernel's.
  std::optional<ContainerEvidence> container;
  Profile profile = Profile::dev_allows_degraded;
  std::vector<std::string> degraded_reasons;
  NetworkEvidence network;
  ProcessEvidence process;
  uint64_t max_processes = 0;  // RLIMIT_NPROC.
  LandlockEvidence landlock;
  CgroupEvidence cgroup;
  QuotaEvidence quota;
  std::map<std::string, std::string> hashes;  // SHA-256.
  std::map<std::string, Confinement>
      helpers;  // As "proxy", "router" and "credentials" have reported it, if the run has them.
};

enum class Outcome { exited, signaled, timeout, oom, cancelled, failed_to_start };
std::string_view token(Outcome outcome);

struct Failure {
  ErrorCode code;
  std::string message;
};

struct RunResult {
  std::string run_id;
  Outcome outcome = Outcome::failed_to_start;
  int exit_code = 125;  // As `postern run` exits.
  std::optional<int> signal{};
  std::chrono::milliseconds duration{};
  std::optional<Failure> error{};
  std::optional<Evidence> evidence{};  // Absent if no sandbox came to be.
  std::vector<std::string> notes{};    // What its user should know of the guards in its shares.
};

// As conf/schemas/result.schema.json describes it.
std::string to_json(const RunResult& result);
std::string to_json(const Evidence& evidence);

}  // namespace postern
