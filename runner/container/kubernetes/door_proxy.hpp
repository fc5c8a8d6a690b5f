#pragma once

#include "runner/container/kubernetes/door_messages.hpp"

namespace postern::door {

// Starts the proxy and the credential helper as processes of the door's container, which the workload cannot see.
// They last until the answer's channel closes. The cluster's proxy resolves names and applies its tiers, and is
// given a credential only within TLS to the credential's host.
OwnProxyStarted start_own_proxy(const StartOwnProxy& order);

}  // namespace postern::door
