#pragma once

#include "runner/view/view.hpp"

namespace postern {

// Adds the sandbox's /etc: files written for it, and those of the host that programs need and that
// hold no secret. `cache` is as in SandboxSpec.
void add_etc(View& view, const NetworkEvidence& network, const std::string& cache);

}  // namespace postern
