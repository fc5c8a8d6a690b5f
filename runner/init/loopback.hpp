#pragma once

#include <cstdint>

#include "base/fd.hpp"

namespace postern::init {

// A connection to a port on 127.0.0.1 or ::1. None if nothing takes it within a second.
Fd dial_loopback(uint16_t port);

// A socket that listens on any free port.
Fd listen_on_loopback();

}  // namespace postern::init
