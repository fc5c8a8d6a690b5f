#pragma once

#include <string>

#include "base/fd.hpp"

namespace postern {

// A git folder in a writable share, for the length of a run. A guard needs something to be mounted on, so harmless
// stand-ins take the place of the files that the workload must not make. Runs share them, and the last removes
// them.
class Repository {
 public:
  // A worktree's record takes its hooks and most of its configuration from another folder.
  Repository(Fd folder, std::string path, bool is_worktree_record);
  Repository(Repository&&) = default;
  Repository& operator=(Repository&&) = delete;
  ~Repository();

  // What to tell the user if the workload has tried to delete it, and the guards have kept a part. Else empty.
  std::string describe_leftovers() const;

 private:
  Fd folder_;  // Under a shared lock.
  std::string path_;
  bool had_head_;
};

}  // namespace postern
