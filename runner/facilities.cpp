#include "runner/facilities.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {

Facilities::Facilities(FacilitySettings settings, CgroupHome cgroups, const std::optional<EgressSettings>& egress)
    : settings_(std::move(settings)),
      cgroups_(std::move(cgroups)),
      quota_problem_(ManagedWorkspace::prepare(settings_.state_folder)),
      network_(egress) {}

void Facilities::provide_disk(const RunSpec& spec, Provisions& provisions) const {
  // The caller's own folders are never given a quota, since that would change them. They may have one.
  std::vector<std::string> callers_folders;
  if (!spec.workspace.empty()) callers_folders.push_back(spec.workspace);
  for (const Share& share : spec.shares) {
    if (share.writable) callers_folders.push_back(share.path);
  }
  for (const std::string& folder : callers_folders) {
    const std::optional<ProjectQuota> quota = quota_of(folder);
    if (spec.limits.disk_bytes && (!quota || quota->use.bytes_max > *spec.limits.disk_bytes)) {
      throw Refusal("limit_unavailable",
                    "--disk cannot be enforced on " + quote(folder) +
                        ", which has no project quota within it; share that with --ro, or leave --disk out");
    }
    if (!quota) provisions.degraded_reasons.push_back("no_project_quota: nothing bounds " + printable(folder));
  }

  provisions.workspace = spec.workspace;
  if (!spec.workspace.empty()) return;
  if (quota_problem_.empty()) {
    provisions.managed_workspace =
        std::make_unique<ManagedWorkspace>(settings_.state_folder, spec.limits, workload_user_under_root);
    provisions.workspace = provisions.managed_workspace->path();
  } else {
    provisions.degraded_reasons.push_back("no_project_quota: " + quota_problem_);
  }
}

Provisions Facilities::provide(const RunSpec& spec) {
  const bool production = settings_.profile == Profile::production;
  if (production && spec.learning_allows_public_hosts)
    throw Refusal("bad_request", "--learn is for the dev profile only");

  Provisions provisions{settings_.profile};
  std::vector<std::string>& lacking = provisions.degraded_reasons;
  provisions.cgroup = std::make_unique<Cgroup>(cgroups_, spec.limits);
  if (!cgroups_.problem.empty()) lacking.push_back("no_cgroup_v2: " + cgroups_.problem);
  if (!provisions.cgroup->swap_problem().empty())
    lacking.push_back("no_swap_limit: " + provisions.cgroup->swap_problem());
  provide_disk(spec, provisions);
  if (production && !lacking.empty()) {
    throw Refusal("production_unavailable", join(lacking, "; ") + "; `postern doctor` gives the fix");
  }
  provisions.network = network_.connect(spec);
  return provisions;
}

}  // namespace postern
