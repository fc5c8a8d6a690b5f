#pragma once

#include "runner/launcher.hpp"

namespace postern {

// How long a workload has to end by itself once Postern has been told to stop.
inline constexpr std::chrono::seconds grace_time{5};

// The signals that attend() acts on. Catch them before the sandbox is built, and before any thread starts.
Fd catch_run_signals();

// Relays the streams and our signals until the run has ended and its output has been passed on.
RunResult attend(Sandbox& sandbox, const StdioPlan& plan, const Fd& signals);

}  // namespace postern
