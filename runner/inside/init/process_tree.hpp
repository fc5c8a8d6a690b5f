#pragma once

#include <sys/resource.h>

// How init tells the descendants of one command from those of another, however they detach themselves. A sandbox
// may have no cgroup to divide, and gVisor has no subreaper. So each command is marked with a value of its own for
// RLIMIT_RSS, which every process inherits and which no kernel enforces.

namespace postern::init {

class ProcessTree {
 public:
  ProcessTree();

  // Makes the calling process the root. From then on, a call that sets that limit succeeds and changes nothing.
  void enter() const;

  void kill() const;

 private:
  rlim_t mark_;
};

}  // namespace postern::init
