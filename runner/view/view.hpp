#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/claim.hpp"
#include "deny/address.hpp"
#include "runner/spec/result.hpp"
#include "runner/spec/spec.hpp"
#include "runner/view/guards.hpp"

namespace postern {

inline constexpr const char* sandbox_home = "/home/sandbox";
inline constexpr const char* sandbox_workspace = "/workspace";

// The files that a sandbox sees, described before anything is mounted. All else is absent.
struct View {
  struct File {
    std::string path;
    std::string content;
    mode_t mode = 0444;
    std::string_view built_in{};  // In place of the content, to spare a copy of a program.

    std::string_view bytes() const { return built_in.empty() ? content : built_in; }
  };
  struct Link {
    std::string path;
    std::string target;
  };
  struct Mount {
    std::string source;  // On the host, without symbolic links.
    std::string path;
    bool writable = false;
    bool is_callers = false;  // The workload takes the place of its owner.
    std::vector<Guard> guards{};
    std::vector<std::string> repositories{};  // As in Findings.
    std::set<std::string> immovable{};        // Relative to it.
    std::string layer{};                      // As in SandboxSpec. Empty for none.
  };

  std::vector<File> files;
  std::vector<Link> links;
  std::vector<Mount> mounts;                         // Parents before what lies within them.
  std::vector<std::string> scratch;                  // Writable folders that share one bounded tmpfs.
  std::shared_ptr<const ClaimedFolder> beneath_etc;  // What it holds shows wherever /etc has nothing else.
  bool has_devices = false;  // The usual few in /dev, for a runtime that does not make its own.
  bool workspace_is_tmpfs = false;
  std::string workspace_path = sandbox_workspace;
  std::string workspace_alias;  // The workspace's host path, if the sandbox has it there too.
  Guarding guarding;

  std::vector<std::string> writable_paths() const;

  // Whether the sandbox finds this path of the host's under the same name.
  bool shows(const std::string& host_path) const;

  // Whether a file or link can be added at `path` without covering, or lying within, anything else.
  bool is_free(const std::string& path) const;
};

// `workspace` is a host folder, or empty for a tmpfs. `cached_etc` may be null. Throws a Refusal for a path that
// cannot be shared.
View plan_view(const SandboxSpec& spec, const std::string& workspace, const NetworkEvidence& network,
               std::shared_ptr<const ClaimedFolder> cached_etc);

// The same for a container: only /sandbox, the shares and the scratch folders.
View plan_view_over_image(const SandboxSpec& spec);

std::vector<std::string> scratch_folders();

}  // namespace postern
