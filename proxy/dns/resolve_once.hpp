#pragma once

#include <vector>

#include "allowlist/policy.hpp"
#include "proxy/dns/resolved.hpp"

namespace postern {

// Resolves a target exactly as the proxy would, and waits for the answer.
Resolved resolve_once(const Admitted& admitted, const std::vector<Endpoint>& servers);

}  // namespace postern
