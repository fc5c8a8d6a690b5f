#pragma once

#include "runner/programs/host.hpp"
#include "service/protocol/messages.hpp"

namespace postern {

enum class SessionEnd { deleted, idle, expired, supervisor_stopped, out_of_memory, failed };
std::string_view token(SessionEnd reason);

// All that is told of a session.
struct SessionFacts {
  std::string id;
  std::string workspace;
  std::string label;
  std::vector<std::string> warnings;
  std::vector<std::string> allow;
  Limits limits;
  std::optional<std::chrono::milliseconds> idle_time;
  std::chrono::system_clock::time_point created;
  std::chrono::system_clock::time_point expires;
  Evidence evidence;
  uint64_t running = 0;
  uint64_t started = 0;
  std::optional<SessionEnd> end{};
  std::optional<Failure> error{};
  std::string attestation{};  // The envelope, once it has ended.
};

// Its JSON is a SessionSummary of conf/openapi.json, or a whole Session.
SessionReport summarize(const SessionFacts& facts);
SessionReport report_whole(SessionFacts facts, const HostSettings& host);

}  // namespace postern
