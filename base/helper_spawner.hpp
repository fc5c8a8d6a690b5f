#pragma once

#include <mutex>

#include "base/helper.hpp"

namespace postern {

// Starts helpers in the namespaces that this process had when it made the spawner. A supervisor leaves the host's
// network permanently, so this is how it can start a helper that needs that network at any later time. Any thread
// may call it.
class HelperSpawner {
 public:
  HelperSpawner() : spawner_(HelperProcess::start(HelperKind::spawner)) {}

  // The helper must be destroyed before the spawner.
  HelperProcess start(HelperKind kind);

  int ended_fd() const { return spawner_.ended_fd(); }

 private:
  std::mutex mutex_;
  HelperProcess spawner_;
};

// The spawner's own process. It keeps its parent's privilege, which each helper gives up for itself, and hears from
// nobody else.
void run_spawner_helper(const Channel& parent);

}  // namespace postern
