#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/confine/cgroup.hpp"
#include "runner/confine/quota.hpp"
#include "runner/network.hpp"

namespace postern {

// Whom workloads run as on the host when root starts them. No account has this id: Debian reserves it.
inline constexpr uid_t workload_user_under_root = 65520;

struct FacilitySettings {
  Profile profile = Profile::dev_allows_degraded;
  std::string state_folder = "/var/lib/postern";
};

// What one run gets from the host, whichever runtime it uses. It is all released with this object.
struct Provisions {
  Profile profile;
  std::vector<std::string> degraded_reasons{};
  std::string workspace{};  // The host folder to show as /workspace. Empty for a tmpfs.
  std::unique_ptr<ManagedWorkspace> managed_workspace{};
  std::unique_ptr<Cgroup> cgroup{};
  std::unique_ptr<RunNetwork> network{};
};

// What all runs on this host share. See Network for what making one does to the process.
class Facilities {
 public:
  Facilities(FacilitySettings settings, CgroupHome cgroups, const std::optional<EgressSettings>& egress);

  // Throws a Refusal if a limit that was asked for, or a protection that the profile needs, cannot be had.
  Provisions provide(const RunSpec& spec);

  const Network& network() const { return network_; }

 private:
  void provide_disk(const RunSpec& spec, Provisions& provisions) const;

  FacilitySettings settings_;
  CgroupHome cgroups_;
  std::string quota_problem_;
  Network network_;
};

}  // namespace postern
