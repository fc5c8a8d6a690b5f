#pragma once

#include <string>
#include <string_view>

#include "proxy/http/request.hpp"

// The heads that are passed on. End-to-end fields keep their spelling and order. Hop-by-hop fields are
// left out, and framing is always written afresh.

namespace postern {

// For a request that goes to a parent proxy instead of the origin.
struct ParentHop {
  std::string authority;      // What the parent is to connect to.
  std::string authorization;  // Our Proxy-Authorization value, or empty.
};

std::string request_for_upstream(const Request& request, const Target& target, const ParentHop* parent);
std::string connect_for_parent(const ParentHop& parent);

// How a body that arrives with `upstream` framing is sent to this client. One that ends with the
// connection is chunked where possible, so that the client can tell if it is cut off.
Framing framing_for_client(const Framing& upstream, const Head& request);

std::string response_for_client(const Head& response, const Framing& framing, bool keep_alive);

}  // namespace postern
