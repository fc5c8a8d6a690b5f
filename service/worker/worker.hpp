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
  std::string own_url{};  // Where callers reach this very worker, if there are several.
};

// All but the first may be empty.
struct WorkerListeners {
  Fd api;
  Fd previews{};  // With this it also starts a router.
  Fd e2b{};
  Fd admin{};
};

// `postern worker`: gives up all capabilities, and serves until SIGTERM or SIGINT. All that it can do is ask the
// supervisor.
[[noreturn]] void run_worker(const WorkerSettings& settings, WorkerListeners listeners);

}  // namespace postern
