#include "runner/host/common/resources.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/spec/launcher.hpp"
#include "runner/view/etc.hpp"

namespace postern {

CgroupsAndQuotas find_cgroups_and_quotas(const ResourceSettings& settings) {
  return {find_cgroup_parent(settings.cgroup), Quotas{settings.state_folder}};
}

ResourceAllocator::ResourceAllocator(ResourceSettings settings, CgroupsAndQuotas cgroups_and_quotas,
                                     ProxyProcess* proxy, const EgressSettings& egress)
    : settings_(std::move(settings)),
      cgroups_and_quotas_(std::move(cgroups_and_quotas)),
      network_(proxy, egress),
      etc_cache_(etc_files_from_host()) {
  if (cgroups_and_quotas_.quotas.problem().empty())
    prepare_throwaway_folder(settings_.state_folder, cgroups_and_quotas_.quotas);
}

void ResourceAllocator::provide_disk(const SandboxSpec& spec, SandboxResources& resources) const {
  // The caller's own folders are never given a quota, since that would change them. They may have one.
  std::vector<std::string> callers_folders;
  if (!spec.workspace.empty()) callers_folders.push_back(spec.workspace);
  for (const Share& share : spec.shares) {
    if (share.writable) callers_folders.push_back(share.path);
  }
  if (!spec.home.empty()) callers_folders.push_back(spec.home);
  for (const auto& [folder, layer] : spec.layers) std::ranges::replace(callers_folders, folder, layer);
  for (const std::string& folder : callers_folders) {
    const std::optional<ProjectQuota> quota = cgroups_and_quotas_.quotas.of(folder);
    const bool is_managed = spec.workspace_is_managed && folder == spec.workspace;
    const std::string name = is_managed ? "the workspace" : printable(folder);
    if (spec.limits.disk_bytes && (!quota || quota->use.bytes_max > *spec.limits.disk_bytes)) {
      throw Refusal(ErrorCode::limit_unavailable,
                    "--disk cannot be enforced on " + name + ", which has no project quota within it" +
                        (is_managed ? "" : "; leave --disk out, or give that folder such a quota"));
    }
    if (!quota) resources.degraded_reasons.push_back("no_project_quota: nothing bounds " + name);
  }

  resources.workspace = spec.workspace;
  if (!spec.workspace.empty()) return;
  if (cgroups_and_quotas_.quotas.problem().empty()) {
    resources.managed_workspace =
        std::make_unique<ManagedWorkspace>(settings_.state_folder, cgroups_and_quotas_.quotas, spec.limits);
    resources.workspace = resources.managed_workspace->path();
  } else {
    resources.degraded_reasons.push_back("no_project_quota: " + cgroups_and_quotas_.quotas.problem());
  }
}

SandboxResources ResourceAllocator::provide(const SandboxSpec& spec) {
  // Checking the copy takes about as long as all the rest.
  std::future<EtcCache::Copy> cached_etc = etc_cache_.find(spec.etc_cache);
  SandboxResources resources{settings_.profile, cgroups_and_quotas_.quotas};
  std::vector<std::string>& lacking = resources.degraded_reasons;
  resources.cgroup = std::make_unique<Cgroup>(cgroups_and_quotas_.cgroups, spec.limits);
  if (!cgroups_and_quotas_.cgroups.problem.empty())
    lacking.push_back("no_cgroup_v2: " + cgroups_and_quotas_.cgroups.problem);
  if (!resources.cgroup->swap_problem().empty())
    lacking.push_back("no_swap_limit: " + resources.cgroup->swap_problem());
  provide_disk(spec, resources);
  refuse_degraded_in(settings_.profile, lacking, "; `postern doctor` gives the fix");
  resources.network = network_.add_sandbox(spec);
  resources.cached_etc = cached_etc.get();
  return resources;
}

}  // namespace postern
