#pragma once

#include "runner/view/view.hpp"

// The guards for paths that the spec names, which take no walk to find.

namespace postern {

// Throws if the whole of the share is hidden.
void guard_hidden_paths(View::Mount& share, const SandboxSpec& spec);

// Otherwise a workload could move `path`, which is relative to the share, away from where the host looks for it.
void pin_folders_above(View::Mount& share, const std::string& path);

}  // namespace postern
