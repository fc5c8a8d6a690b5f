#pragma once

#include <string>
#include <vector>

#include "runner/gate/gate.hpp"
#include "tools/cli/shared_options.hpp"

namespace postern {

// Tries everything that the production profile needs, in real sandboxes on a sealed network.
std::vector<Primitive> try_primitives(const HostSettings& host, const Limiters& limiters);

// The same, and Chromium with its adapter.
std::vector<Primitive> try_service_primitives(const HostSettings& host, const Limiters& limiters);

}  // namespace postern
