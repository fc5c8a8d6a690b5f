#pragma once

#include "service/supervisor/run_context.hpp"

namespace postern {

// Reads one order of the worker, and answers it. It blocks for as long as a run or a session lasts, so each order
// has a thread of its own.
void dispatch(RunContext& context, const Channel& worker);

}  // namespace postern
