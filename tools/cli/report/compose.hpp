#pragma once

#include "tools/cli/report/report.hpp"
#include "tools/cli/report/tally.hpp"

namespace postern::report {

// Puts the sums into words. This is where the text of logs and lists is made printable.
Report compose(const Sums& sums, const RuleUsage& usage, const Rules& rules);

}  // namespace postern::report
