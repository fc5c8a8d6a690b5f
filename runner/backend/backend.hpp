#pragma once

#include <memory>
#include <optional>

#include "runner/host/common/resources.hpp"
#include "runner/programs/host.hpp"
#include "runner/spec/launcher.hpp"

namespace postern {

class KubernetesLauncher;

// Call this first of all. Containers are limited by their engine, and leave our own cgroup alone.
CgroupsAndQuotas find_cgroups_and_quotas(const HostSettings& host);

// The launcher for the runtime that the settings name, with all that its runs share.
class Backend {
 public:
  // Call it before starting any thread. For a runtime on this host it does to the process what a Network does.
  // Without `egress`, only runs whose network is off can be provided. Throws if the runtime cannot be provided.
  Backend(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas,
          const std::optional<EgressSettings>& egress, const StartHelper& start_helper = HelperProcess::start);

  Launcher& launcher() { return *launcher_; }

  // Null without `egress`. For a cluster, which has its own, it only vets rules.
  ProxyProcess* proxy() { return proxy_.get(); }

  // As ProxyProcess::set_ceiling. A Pod keeps the ceiling that it has started under.
  void set_ceiling(const std::shared_ptr<const Allowlist>& ceiling);

 private:
  std::unique_ptr<ProxyProcess> proxy_;  // First: it stays in the namespace that the gateway leaves.
  std::optional<ResourceAllocator> allocator_;
  std::unique_ptr<Launcher> launcher_;
  KubernetesLauncher* cluster_ = nullptr;
};

}  // namespace postern
