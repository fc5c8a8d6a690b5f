#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "allowlist/target.hpp"

namespace postern::report {

using Time = std::chrono::sys_time<std::chrono::milliseconds>;

// One line of an audit log, in either format. Its texts are cut to a bounded size, and may hold any bytes.
struct LogRecord {
  enum class Event { end, open, lost, unknown };

  Event event = Event::end;
  Time time;               // When the request began. It lies in the years 1970 to 9999.
  bool is_squids = false;  // That format has no reason, no rule and no count of the bytes that were sent.
  std::string run;
  std::string client;
  std::string method;
  std::optional<Target> target;
  std::string bad_host;  // What stands in place of a host, if there is no target.
  bool is_refused = false;
  bool has_failed = false;  // It was allowed, and then failed.
  std::string reason;       // The token of either, which may be one that this version does not know.
  std::string rule;
  uint64_t status = 0;
  uint64_t bytes_up = 0;
  uint64_t bytes_down = 0;
  uint64_t duration_ms = 0;
  bool is_inspected = false;
  std::string path;  // Empty if the log does not have it.
  std::optional<Host> server_name;
  std::string hello_reason;
  uint64_t lost = 0;  // How many records a `lost` line stands for.

  bool has_passed_bytes() const { return bytes_up > 0 || bytes_down > 0; }

  // False for a tunnel and for a lookup.
  bool is_http_request() const;
};

// Nothing if the line is no whole record. Keys that it does not know are ignored.
std::optional<LogRecord> parse_record(std::string_view line);

// Whether a line that is no record looks like the start of one.
bool is_torn_record(std::string_view line);

}  // namespace postern::report
