#pragma once

#include "tools/cli/report/rule_usage.hpp"
#include "tools/cli/report/subject_table.hpp"

namespace postern::report {

// What a refusal means, and what would turn it into an allow.
struct Remedy {
  std::string reason;   // The log's token. For Squid's format, that which the rules give, or else the status.
  std::string meaning;  // It repeats nothing of the log.
  // One allow, which has been tried on the request. Empty if no rule can allow it, or none is missing.
  std::string rule{};
  std::string flag{};    // What it needs that no list can hold.
  std::string caveat{};  // What to know before one adds the rule.
};

// `resolves_to_floor` says that other records show this of its name.
Remedy find_remedy(const Subject& refusal, const Rules& rules, bool resolves_to_floor);

// The reason and the meaning of a failure.
Remedy explain_failure(const Subject& failure);

}  // namespace postern::report
