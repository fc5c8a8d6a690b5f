#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "runner/view/view.hpp"

namespace postern {

// When the host replaces a guarded file by renaming another over it, as git and editors do, the kernel
// takes the guard away with the old file. The workload cannot do that, but it could use it.
class GuardWatch {
 public:
  GuardWatch() = default;

  // Throws unless every read-only guard of `view` is in place beneath `root`, as `process` sees it.
  GuardWatch(const View& view, pid_t process, const std::string& root);

  // It has a POLLPRI event when the sandbox's mounts have changed. -1 if there is nothing to watch.
  int fd() const { return mounts_.get(); }

  // The host's path of a guard that is gone. Empty if all are there.
  std::string lost_guard() const;

 private:
  Fd mounts_;
  std::map<uint64_t, std::string> paths_;  // By mount id.
};

}  // namespace postern
