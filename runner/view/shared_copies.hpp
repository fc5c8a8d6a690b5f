#pragma once

#include "runner/view/view.hpp"

// Copying Postern's programs into each sandbox takes time and some megabytes. Where they can, sandboxes mount one
// copy instead, read-only, from a folder that only Postern can reach.

namespace postern {

// Makes a supervisor's folder anew. Gives "" if it cannot hold programs. No sandbox may be using it.
std::string prepare_shared_copies(const std::string& folder);

// Replaces the view's programs by mounts. One that cannot be stored stays a copy. Any thread may call this.
void mount_shared_copies(View& view, const std::string& folder);

// Mounts sandbox-init from a copy that an EtcCache has given, if programs may run there.
void mount_cached_init(View& view, const std::string& copy);

}  // namespace postern
