#pragma once

#include "runner/programs/host.hpp"
#include "service/gate/gate.hpp"

namespace postern {

// Tries what the production profile needs of a runtime that takes an image, in one real container. The first
// primitive has the hashes that were seen there.
std::vector<Primitive> try_container_primitives(const HostSettings& host);

// hashes_in_use, and for an image what a container shows. Throws if none can be started.
Hashes observe_hashes(const HostSettings& host);

}  // namespace postern
