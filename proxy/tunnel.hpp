#pragma once

#include "proxy/session.hpp"

namespace postern {

// Serves a CONNECT.
Task<Ending> tunnel(Session& session, const Admitted& admitted);

// Relays bytes both ways until both sides have ended, and closes both. If the client opens with a TLS
// ClientHello, its server name must be allowed before any of it is passed on.
Task<Ending> relay_both_ways(Session& session);

}  // namespace postern
