#pragma once

#include <optional>
#include <string>

#include "runner/confine/claim.hpp"
#include "runner/result.hpp"

// Project quotas, on ext4 or XFS. Even reading one takes the machine's real root.

namespace postern {

struct ProjectQuota {
  uint32_t project;
  DiskUse use;
};

// The quota that binds everything made in `folder`. Nothing unless bytes and inodes both have a hard
// limit that the filesystem enforces.
std::optional<ProjectQuota> quota_of(const std::string& folder);

// A throwaway folder under a quota of its own. Both go with this object.
class ManagedWorkspace {
 public:
  // Why `state` cannot hold such folders. Empty if it can, and then its leftovers have been cleared.
  static std::string prepare(const std::string& state);

  ManagedWorkspace(const std::string& state, const Limits& limits, uid_t owner);
  ManagedWorkspace(const ManagedWorkspace&) = delete;
  ManagedWorkspace& operator=(const ManagedWorkspace&) = delete;
  ~ManagedWorkspace();

  // Within the claimed folder, whose lock the workload must not be able to hold.
  std::string path() const { return folder_.path + "/workspace"; }

 private:
  ClaimedFolder folder_;
};

}  // namespace postern
