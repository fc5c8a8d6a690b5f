#pragma once

#include <string>

#include "runner/spec/spec.hpp"

// The caller's three folders of Postern's.

namespace postern {

// For what lasts: homes, trust and reviews. It may not exist yet. Throws if the caller has no home.
std::string state_folder();

// For SandboxSpec::etc_cache. This tries to make it. It lies beside the control folder, and not in ~/.cache, which
// people clear while their runs go on.
std::string cache_folder();

// For control sockets. This makes it, and throws if it is not the caller's alone. Call it first before a user
// namespace is entered.
std::string control_folder();

// Keeps every share of `spec` from showing any of them, and a workload from putting others in their place. Call it
// with namespace privilege, so that no folder that a workload has closed can stand in the way.
void hide_own_folders(SandboxSpec& spec);

}  // namespace postern
