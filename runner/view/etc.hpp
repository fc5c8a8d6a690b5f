#pragma once

#include "runner/view/view.hpp"

namespace postern {

// A checked copy of the host's packaged settings, in `cache`, which is as in SandboxSpec. Null if there can be
// none.
std::shared_ptr<const ClaimedFolder> find_cached_etc(const std::string& cache);

// Adds the sandbox's /etc: files written for it, and those of the host that programs need and that
// hold no secret. The packaged ones are read only if the view has nothing beneath /etc.
void add_etc(View& view, const NetworkEvidence& network);

}  // namespace postern
