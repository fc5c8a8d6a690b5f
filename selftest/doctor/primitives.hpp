#pragma once

#include <string>
#include <vector>

#include "runner/host/common/resources.hpp"
#include "runner/programs/host.hpp"
#include "selftest/smoke/trial.hpp"
#include "service/gate/gate.hpp"

namespace postern {

// From the finding of that name, or else from the last, which says why there is none.
Primitive primitive_of(const std::string& name, const std::string& fix,
                       const std::vector<smoke::Finding>& findings);

// Tries everything that the production profile needs, in real sandboxes on a sealed network.
std::vector<Primitive> try_primitives(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas);

// The same, and Chromium with its adapter. For an image, what containers.hpp tries.
std::vector<Primitive> try_service_primitives(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas);

}  // namespace postern
