#include "runner/guards/folder_events.hpp"

#include "runner/guards/live_stage.hpp"

namespace postern {

int FolderEvents::watch(const Fd& folder, uint32_t mask) const {
  return ::inotify_add_watch(fd(), path_of_descriptor(folder).c_str(), mask | IN_MASK_ADD | IN_EXCL_UNLINK);
}

}  // namespace postern
