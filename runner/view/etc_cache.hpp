#pragma once

#include <memory>

#include "base/claim.hpp"
#include "runner/view/packaged_settings.hpp"

// Checking the packaged settings and copying them into a sandbox takes longer than all the rest of its start. So
// one copy is kept in a folder, and lies beneath each sandbox's own /etc. It is named for the state of all that it
// was made from, so a change to any of that leads to a new one.

namespace postern {

// A folder in `cache` whose sub-folder "etc" is that copy. It also has sandbox-init, under its path in a sandbox.
// It is made if it is missing, and no other process removes it while it is held. Null if `cache` is not the
// caller's alone, or cannot be written. `further_files` are as for read_packaged_settings. A process looks at every
// file once, and again only after a package or one of `further_files` has changed.
std::shared_ptr<const ClaimedFolder> use_cached_etc(const std::string& cache,
                                                    const std::vector<std::string>& further_files);

}  // namespace postern
