#pragma once

#include <string>
#include <vector>

#include "runner/container/common/container_channel.hpp"
#include "runner/container/kubernetes/endpoints.hpp"

namespace postern {

// A network plugin may take a moment to notice a new Pod.
inline constexpr std::chrono::seconds policy_time{20};

// The one rule of the grant that a Pod is tried with. The cluster's DNS answers for the name without asking
// outside.
inline constexpr const char* resolver_probe = "missing-name.postern-probe.svc.cluster.local:9";

// Empty if the proxy's `answer` to a CONNECT to that name shows that a resolver has answered. Throws if it shows
// that none does.
std::string problem_with_lookup(const std::string& answer);

// Has the door show that the proxy takes `token` and can resolve, unless that is empty, and that all else is
// blocked. Returns what was found blocked. Throws if that does not come about.
std::vector<std::string> check_fence(ContainerChannel& line, const ClusterEndpoints& endpoints,
                                     const std::string& token, const RunSpec& spec);

// A brief second look, for a Pod that has waited since. False if it is open, or gone.
bool is_still_fenced(ContainerChannel& line, const ClusterEndpoints& endpoints);

}  // namespace postern
