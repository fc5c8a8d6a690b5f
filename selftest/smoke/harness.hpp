#pragma once

#include <functional>
#include <map>

#include "runner/host/common/resources.hpp"
#include "runner/programs/host.hpp"
#include "selftest/smoke/trial.hpp"

namespace postern::smoke {

using Checks = std::function<void(const Trial&)>;

// Runs `body` in a process of its own. If it throws, or the process dies, that is a failed finding with the id
// "setup".
void run_in_child_process(const std::function<void(const Report&)>& body, const Report& report);

// Runs `checks` apart, on a fresh test network with a fresh proxy and gateway.
void run_on_test_network(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas, const Checks& checks,
                         const Report& report);

// The same for a runtime that takes an image, on this machine's network, from which a cluster is reached. The
// checks dial no decoy there.
void run_without_test_network(const HostSettings& host, const Checks& checks, const Report& report);

}  // namespace postern::smoke
