#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace postern {

// What Squid served, from its access log in the native, common or combined format.
struct SquidLog {
  static constexpr size_t max_destinations = 1'000'000;

  std::map<std::string, uint64_t> requests;  // By "host:port", or by scheme and authority if that is no target.
  uint64_t denied_by_squid = 0;
  uint64_t unreadable_lines = 0;
};

// The log may be of any length. "-" is standard input. Throws if no line of it is a log line.
SquidLog read_squid_log(const std::string& path);

}  // namespace postern
