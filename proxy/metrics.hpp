#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "deny/reason.hpp"

namespace postern {

// Every label comes from a fixed set: no host, run or client is ever one.
struct Metrics {
  std::array<uint64_t, reason_count> requests{};
  uint64_t connections_accepted = 0;
  uint64_t bytes_up = 0;
  uint64_t bytes_down = 0;
  uint64_t upstream_reuses = 0;
  uint64_t reloads = 0;
  uint64_t failed_reloads = 0;

  // Filled in when they are asked for.
  uint64_t connections = 0;
  uint64_t connection_limit = 0;
  uint64_t dns_lookups = 0;
  uint64_t rules = 0;
  uint64_t grant_files = 0;
  uint64_t broken_grant_files = 0;
  uint64_t audit_records_lost = 0;
  bool audit_failing = false;
  bool allowlist_error = false;
  bool ready = false;
};

// In Prometheus's text format.
std::string format_metrics(const Metrics& metrics);

}  // namespace postern
