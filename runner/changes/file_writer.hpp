#pragma once

#include "runner/changes/file_changes.hpp"

namespace postern {

// Takes out all that the host has changed too, and what depends on it.
void drop_conflicts(std::vector<FileChange>& changes);

// Makes the changes in the host's folder, following no link. A file gets its name only once it is written. `id`
// names the draft.
void write_changes(const ReviewLayer& layer, const std::vector<FileChange>& changes, const std::string& id);

}  // namespace postern
