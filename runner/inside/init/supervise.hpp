#pragma once

#include "runner/inside/init/host_ports.hpp"
#include "runner/inside/init/process.hpp"

namespace postern::init {

// Reaps, and does as Postern says, until the main process ends or the deadline comes, which holds even while
// Postern is stopped. `children` delivers SIGCHLD. Without a main process, any signal for it ends the sandbox.
Exit supervise(std::optional<ChildProcess> main, const Channel& channel, const Fd& children,
               HostPortRelays& host_ports, Deadline deadline, bool is_contained);

}  // namespace postern::init
