#pragma once

#include <boost/json/value.hpp>

#include "runner/container/common/survey.hpp"

namespace postern {

// Compares what a running Pod has with the limits that were `asked` for. Throws a Refusal for one that it lacks,
// and adds to the evidence.
void hold_pod_to_limits(const boost::json::value& pod, const WritableFolders& writable, const Limits& asked,
                        Evidence& evidence);

}  // namespace postern
