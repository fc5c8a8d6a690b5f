#pragma once

#include <optional>
#include <string>
#include <vector>

#include "allowlist/reader.hpp"
#include "proxy/credentials/credential.hpp"

namespace postern {

// Who enforces which of a run's rules. The cluster's proxy knows neither the ceiling nor what is within TLS.
struct PodRules {
  std::vector<std::string> granted;  // For the cluster's proxy: the hosts, and the ceiling's exceptions.
  InspectionScope scope;             // Empty unless the Pod needs a proxy of its own.
  std::vector<std::string> all;      // For that one.
};

// Nothing beyond `ceiling`, which may be null, is granted, and "*:*" stands for all of it. Throws on a rule that a
// Pod cannot enforce.
PodRules plan_pod_rules(std::vector<std::string> rules, const std::vector<Credential>& credentials,
                        const std::shared_ptr<const Allowlist>& ceiling, const ListSettings& settings);

}  // namespace postern
