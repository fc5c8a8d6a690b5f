#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "proxy/policy/settings.hpp"
#include "runner/programs/host.hpp"
#include "service/protocol/job.hpp"
#include "service/protocol/socket.hpp"

namespace postern {

struct SupervisorSettings {
  static constexpr std::chrono::hours default_time{1};

  HostSettings host{{Profile::production}};
  ProxySettings proxy;
  std::string socket = default_supervisor_socket;
  std::string audit_path = "-";
  std::string ceiling_file;                 // Empty for any public host.
  std::string executables_folder;           // Empty for none.
  std::vector<std::string> image_programs;  // Offered too. Each is a path in the image, or "postern".
  std::optional<PrivateKey> attest_key;     // With it, each result and each ended session has a signed statement.
  std::vector<Share> shares;                // For every run, read-only.

  Limits ceilings;  // Also what a request gets that names none.
  size_t max_runs = 256;
  size_t max_sessions = 1000;
  size_t max_session_runs = 1024;  // In all of them.
  size_t max_queued = 256;
  std::chrono::milliseconds queue_time = std::chrono::minutes{5};
  size_t max_workspaces = 10'000;
  size_t max_output_bytes = size_t{4} << 20;
  std::chrono::milliseconds result_time = std::chrono::hours{1};

  // For the smoke's own supervisor, on the sealed network, whose artifact the gate is waiting for. No flag sets it.
  bool dispatches_past_the_gate = false;

  size_t max_runs_of_session() const { return std::min<size_t>(256, (max_session_runs + 1) / 2); }
  size_t max_transfers() const { return std::max<size_t>(max_runs, 4); }
};

}  // namespace postern
