#pragma once

#include "runner/view/view.hpp"

namespace postern {

// The files that a sandbox gets whether or not a package has them. They are copied, since each mount slows a start.
std::vector<std::string> etc_files_from_host();

// Adds the sandbox's /etc: files written for it, and those of the host that programs need and that
// hold no secret. The packaged ones are read only if the view has nothing beneath /etc.
void add_etc(View& view, const NetworkEvidence& network);

}  // namespace postern
