#pragma once

#include "runner/view/view.hpp"

// Postern's programs are copied into each sandbox, which takes some megabytes. A supervisor's sandboxes mount one
// copy instead, read-only, from a folder that only Postern can reach.

namespace postern {

// Makes that folder anew. Gives "" if it cannot hold programs. No sandbox may be using it.
std::string prepare_shared_copies(const std::string& folder);

// Replaces the view's programs by mounts. One that cannot be stored stays a copy. Any thread may call this.
void mount_shared_copies(View& view, const std::string& folder);

}  // namespace postern
