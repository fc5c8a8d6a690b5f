#pragma once

#include <functional>

#include "runner/inside/protocol/init_messages.hpp"
#include "runner/spec/launcher.hpp"

// What every runtime asks of sandbox-init in the same way.

namespace postern {

// Sends a request without waiting long. False if init has no room for it. Any thread may call it.
using SendToInit = std::function<bool(const init::Request&)>;

init::HostPorts plan_host_ports(const SandboxSpec& spec, const NetworkEvidence& network);

// Puts what init has reported into the evidence. Throws if Landlock should be in force, and is not.
void note_ready(const init::Ready& ready, Evidence& evidence);

// For where no descriptor can leave the sandbox: makes a process's streams here. Its ends go into `request`.
Streams make_streams_outside(init::OpenStreams& request);

// A stream to a port of the sandbox, which init dials. Throws if nothing listens there.
Fd dial_through_init(uint16_t port, Deadline deadline, const SendToInit& send_request);

// Starts a further process. `start` is what the runtime has made of `spec`.
std::unique_ptr<Process> add_process(const ProcessSpec& spec, init::StartProcess start,
                                     const SendToInit& send_request);

}  // namespace postern
