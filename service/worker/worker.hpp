#pragma once

#include <string>

#include "base/fd.hpp"
#include "service/protocol/socket.hpp"

namespace postern {

struct WorkerSettings {
  std::string socket = default_supervisor_socket;
  std::string token{};
  std::string certificate_file{};  // Empty for plain HTTP.
  std::string key_file{};
  std::string preview_url{};  // With "*" for a service's name.
  size_t max_connections = 16384;
};

// `postern worker`: gives up all capabilities, and serves the API on `listener` until SIGTERM or SIGINT.
// All that it can do is ask the supervisor. With `preview_listener` it also starts a router, and on `e2b_listener`
// it serves E2B's protocol.
[[noreturn]] void run_worker(const WorkerSettings& settings, Fd listener, Fd preview_listener,
                             Fd e2b_listener = {});

}  // namespace postern
