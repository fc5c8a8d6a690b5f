#pragma once

#include <optional>

#include "runner/changes/layer.hpp"

// A review takes no snapshot when it starts, since that would take longer the larger the project is. Instead, when
// a run ends, it notes how the host has each path that the run has touched. A file that the host has changed since
// that run began has a later time of change, and then nobody knows what the workload saw.

namespace postern {

// How the host had a path when the review first touched it.
struct Original {
  bool is_known = false;
  Entry entry{};
  std::string digest{};  // Of its content, so that a mere touch is no conflict. It may be missing.
};
using Originals = std::map<std::string, Original>;

// Adds those that are missing. `run_began` is in nanoseconds since 1970. True if there were any.
bool note_originals(const ReviewLayer& layer, int64_t run_began, Originals& originals);

struct FileChange : Touched {
  bool is_conflict = false;              // The host has changed it too.
  std::optional<std::string> content{};  // What to write in place of the review's.
};

// What the review has changed and the host does not have yet, in the order of `layer.touched`. With
// `is_half_applied`, what the host lacks may have been removed by an apply that did not finish.
std::vector<FileChange> find_file_changes(const ReviewLayer& layer, const Originals& originals,
                                          bool is_half_applied);

}  // namespace postern
