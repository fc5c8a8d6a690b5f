#pragma once

#include "runner/view/view.hpp"

// Postern's programs and the packaged settings in /etc are copied into each sandbox, which takes some megabytes.
// Sandboxes that last mount one copy instead, read-only, from a folder that only Postern can reach.

namespace postern {

// Makes that folder anew. Gives "" if it cannot hold programs. No sandbox may be using it.
std::string prepare_shared_copies(const std::string& folder);

// Replaces what it can of the view's files by mounts. What cannot be stored stays a copy. Any thread may call this.
void mount_shared_copies(View& view, const std::string& folder);

}  // namespace postern
