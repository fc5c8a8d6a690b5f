#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "base/claim.hpp"
#include "runner/limits/cgroup_parent.hpp"
#include "runner/spec/result.hpp"

namespace postern {

// One run's cgroup, or in version 1 one for each hierarchy. In a home of version 0 it does nothing.
class Cgroup {
 public:
  // Throws a Refusal, `limit_unavailable`, unless every limit that was asked for reads back as set.
  Cgroup(CgroupParent home, const Limits& limits);

  // Moves the calling process in. It must have no other thread.
  void join() const;
  bool contains(pid_t pid) const;

  // Kills every member at once, where the kernel can (cgroup.kill).
  void kill() const;

  CgroupEvidence observe() const;

  // Why the memory limit does not cover swap, if it does not.
  const std::string& swap_problem() const { return swap_problem_; }

 private:
  struct Folder {
    ClaimedFolder claimed;
    ~Folder();
  };

  void limit_memory(uint64_t bytes);
  void limit_cpu(double cpus) const;
  void limit_io(uint64_t bytes_per_second) const;
  void verify(const Limits& limits) const;

  // A file's name starts with its controller's, as in "memory.max".
  const ClaimedFolder* folder_of(const std::string& file) const;  // Null without that controller.
  std::string path_of(const std::string& file) const;
  std::optional<uint64_t> read(const std::string& file, std::string_view key = {}) const;

  CgroupParent home_;
  std::map<std::string, Folder> folders_;  // By parent.
  std::string swap_problem_;
};

}  // namespace postern
