#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/host/common/workspace.hpp"
#include "runner/limits/cgroup.hpp"
#include "runner/programs/host.hpp"
#include "runner/sandbox/network.hpp"
#include "runner/view/etc_cache.hpp"

namespace postern {

// The host's means of limiting a run.
struct CgroupsAndQuotas {
  CgroupParent cgroups{};
  Quotas quotas{};
};

// Call this first of all: before starting a process or a thread, and before entering a namespace.
CgroupsAndQuotas find_cgroups_and_quotas(const ResourceSettings& settings);

// What one run gets from the host, whichever runtime it uses. It is all released with this object.
struct SandboxResources {
  Profile profile;
  Quotas quotas;
  std::vector<std::string> degraded_reasons{};
  std::string workspace{};  // The host folder to show as /workspace. Empty for a tmpfs.
  std::unique_ptr<ManagedWorkspace> managed_workspace{};
  std::unique_ptr<Cgroup> cgroup{};
  std::unique_ptr<RunNetwork> network{};
  EtcCache::Copy cached_etc{};
};

// What all runs on this host share. See Network for what making one does to the process.
class ResourceAllocator {
 public:
  ResourceAllocator(ResourceSettings settings, CgroupsAndQuotas cgroups_and_quotas, ProxyProcess* proxy,
                    const EgressSettings& egress = {});

  const Network& network() const { return network_; }

  // Throws a Refusal if a limit that was asked for, or a protection that the profile needs, cannot be provided.
  SandboxResources provide(const SandboxSpec& spec);

 private:
  void provide_disk(const SandboxSpec& spec, SandboxResources& resources) const;

  ResourceSettings settings_;
  CgroupsAndQuotas cgroups_and_quotas_;
  Network network_;
  EtcCache etc_cache_;
};

}  // namespace postern
