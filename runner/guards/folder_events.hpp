#pragma once

#include <sys/inotify.h>

#include <vector>

#include "base/watch.hpp"

namespace postern {

// What happens to the entries of some folders. The kernel rations inotify, so there may be none available.
class FolderEvents {
 public:
  int fd() const { return inotify_.get(); }

  // Adds to the events that are reported for a folder. Returns its watch, or -1.
  int watch(const Fd& folder, uint32_t mask) const;

  std::vector<FileEvent> take() const { return take_file_events(fd()); }

 private:
  Fd inotify_{::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
};

}  // namespace postern
