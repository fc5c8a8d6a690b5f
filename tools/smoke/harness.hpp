#pragma once

#include <functional>
#include <map>

#include "tools/cli/shared_options.hpp"
#include "tools/smoke/trial.hpp"

namespace postern::smoke {

using Checks = std::function<void(const Trial&)>;
using Report = std::function<void(const Finding&)>;

// Runs `checks` in a process of its own, on a fresh test network with a fresh proxy and gateway. If those
// cannot be built, or the process dies, that is a failed finding with the id "setup".
void run_on_test_network(const HostSettings& host, const CgroupHome& cgroups, const Checks& checks,
                         const Report& report);

// SHA-256 of all that a result depends on: this program, what it carries, and bubblewrap if it is there.
std::map<std::string, std::string> hashes_in_use(const HostSettings& host);

}  // namespace postern::smoke
