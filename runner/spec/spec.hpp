#pragma once

#include <sys/ioctl.h>

#include <sys/types.h>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "deny/cidr.hpp"
#include "proxy/credentials/credential.hpp"

namespace postern {

class Attestation;
class FolderListings;
struct RunInspection;

// Whom workloads run as on the host when root starts them. No account has this id: Debian reserves it.
inline constexpr uid_t workload_user_under_root = 65520;

enum class NetworkMode { proxy_only, off };
constexpr NetworkMode last_enumerator(NetworkMode /*any*/) { return NetworkMode::off; }

enum class Profile { dev_allows_degraded, production };
constexpr const char* token(Profile profile) { return profile == Profile::production ? "production" : "dev"; }

// What the caller asked for. Each is enforced, or the run is refused.
struct Limits {
  static constexpr uint64_t default_pids = 4096;
  static constexpr uint64_t min_pids = 4;  // The runtime and sandbox-init take two.
  static constexpr double max_cpus = 4096;
  static constexpr uint64_t min_memory_bytes = uint64_t{8} << 20;
  static constexpr uint64_t min_disk_bytes = uint64_t{64} << 10;

  std::optional<uint64_t> memory_bytes{};
  std::optional<uint64_t> pids{};
  std::optional<double> cpus{};
  std::optional<uint64_t> disk_bytes{};
  std::optional<uint64_t> io_bytes_per_second{};
  std::optional<std::chrono::milliseconds> time{};

  // With the defaults filled in.
  uint64_t memory_or_default() const;
  uint64_t disk_or_default() const;
  uint64_t inodes() const;

  bool operator==(const Limits&) const = default;
};

// A host path that appears in the sandbox at the same path.
struct Share {
  std::string path;
  bool writable = false;

  bool operator==(const Share&) const = default;
};

// A file or folder of the host's that no share may show. Something empty and read-only takes its place.
struct HiddenPath {
  // A file that git tracks. It cannot be read, but it has the size and time that git's index has for it, so git
  // takes it for unchanged.
  struct StandIn {
    std::string path;  // Relative to the hidden path. Empty for that itself.
    mode_t mode = 0;   // As git has it.
    off_t size = 0;
    time_t modified = 0;

    bool operator==(const StandIn&) const = default;
  };

  std::string path;  // Without symbolic links.
  std::vector<StandIn> stand_ins{};

  bool operator==(const HiddenPath&) const = default;
};

// Something that appears beneath /sandbox, read-only.
struct Tool {
  enum class Kind { carried, host_path, link };

  Kind kind;
  std::string path;
  std::string source;                       // A path on the host, or a link's target.
  std::string_view (*program)() = nullptr;  // Gives a carried one's bytes.

  bool operator==(const Tool&) const = default;
};

// Which of the workload's standard streams are a terminal, and which are pipes.
struct StdioPlan {
  std::optional<winsize> terminal;  // For input and output.
  bool errors_join_output = false;  // One stream for both, which keeps their order.
};

// What a sandbox is made of: its files, limits and kind of network. It can be built before any command is known.
struct SandboxSpec {
  static constexpr size_t max_shares = 256;
  static constexpr size_t max_host_ports = 64;

  Limits limits;                       // Its time counts from the start of the main process.
  std::optional<uint64_t> open_files;  // The workload's soft limit, where that is not to be ours.
  NetworkMode network = NetworkMode::proxy_only;
  std::vector<Cidr> routes;  // To the addresses that the run's own rules name. The launcher fills it in.
  std::map<uint16_t, uint16_t> host_ports;  // The port of the host's loopback to which each of the sandbox's leads.
  // The launcher fills these in too: the certificates that are trusted beside the host's, in DER, and the variables
  // that stand for credentials.
  std::vector<std::string> authorities;
  std::map<std::string, std::string> placeholders;

  std::string workspace;              // A host folder. Empty for a throwaway one.
  bool workspace_is_managed = false;  // Nothing on the host uses it, so it needs no guards.
  bool workspace_keeps_path = false;  // It is found at its path on the host, to which /workspace is a link.
  std::string workspace_link;         // A further path that leads to it. An image has no room for one.
  std::string home;                   // A host folder. Empty for a throwaway one.
  std::vector<Share> shares;
  // What is written to the workspace or share with this real path goes to a copy-on-write layer, which is a host
  // folder with the sub-folders "upper" and "work".
  std::map<std::string, std::string> layers;
  std::vector<Tool> tools;
  std::string etc_cache;                   // A folder of view/etc_cache.hpp. Empty for none.
  std::string shared_copies;               // A folder of view/shared_copies.hpp. Empty for none.
  std::vector<std::string> guarded_files;  // These stay read-only even within a writable share.
  std::vector<HiddenPath> hidden;
  std::vector<std::string> immovable;  // Links and folders that cannot be renamed or removed.
  bool git_hooks_and_config_writable = false;
  std::string git_config;                    // For the sandbox's /etc/gitconfig.
  std::vector<std::string> ignored_by_git;   // What git could not add or stash, relative to its work tree.
  std::shared_ptr<FolderListings> listings;  // Lets walks of the shares spare each other's work. It may be null.

  bool operator==(const SandboxSpec&) const = default;
};

// One command in a sandbox.
struct ProcessSpec {
  std::vector<std::string> command;
  std::map<std::string, std::string> environment;  // On top of the sandbox's own. May hold secrets.
  StdioPlan stdio;
  std::string folder{};                     // Where it starts, if that is not the workspace.
  bool ends_descendants = false;            // In a session: they are killed when it ends.
  std::vector<std::string> secret_names{};  // The variables that the caller has called secret.
};

// A run is a sandbox, the rules of its network, and a main process, with which it ends.
struct RunSpec {
  std::string id;
  SandboxSpec sandbox;
  ProcessSpec process;
  bool is_session = false;  // Then there is no main process, and `process` only has the variables for the others.

  std::vector<std::string> allow;  // Rules for this run alone.
  bool learning_allows_public_hosts = false;
  std::optional<std::chrono::milliseconds>
      ask_timeout;            // How long a connection to an unlisted host waits for a rule.
  bool is_watchable = false;  // The proxy keeps its recent requests.
  std::vector<Credential> credentials;
  std::shared_ptr<RunInspection>
      inspection;  // The launcher puts this in their place. Null if nothing is inspected.

  std::shared_ptr<Attestation> attestation;  // Null unless a statement of the run is to be signed.

  std::map<std::string, std::string> required_hashes;  // A container whose evidence has others is refused.
  std::vector<int> stops;  // A slow launch is given up once one of these descriptors is readable.
};

// Throws a Refusal, `bad_request`, that names what is wrong.
void validate(const RunSpec& spec);
void validate(const ProcessSpec& process);
void validate(const Limits& limits);

}  // namespace postern
