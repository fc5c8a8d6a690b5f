#pragma once

#include "base/fd.hpp"
#include "deny/address.hpp"

namespace postern {

// A blocking TCP connection from the calling thread's network namespace. Nothing vets the endpoint: this
// is for reaching into a sandbox and for the test network. Throws a SystemError.
Fd connect_to(const Endpoint& endpoint, Deadline deadline);

}  // namespace postern
