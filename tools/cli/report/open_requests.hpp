#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <vector>

#include "tools/cli/report/log_record.hpp"

namespace postern::report {

// Pairs each `open` line with the `end` line of its request, in whichever order the two are read, to find the
// requests that have no end: those that still go on, or whose proxy was killed.
class OpenRequests {
 public:
  static constexpr size_t max_open_bytes = size_t{64} << 20;
  static constexpr size_t max_early_ends = 1'000'000;

  void note_open(LogRecord record);
  void note_end(const LogRecord& record);

  // The `open` lines that have no end. Call it once.
  std::vector<LogRecord> take_unended();

  // The `open` lines that were dropped at a limit. Their requests count only if they have an end.
  uint64_t dropped() const { return dropped_; }

 private:
  std::multimap<size_t, LogRecord> open_;  // By a hash of what both lines have in common.
  size_t open_bytes_ = 0;
  boost::unordered_flat_map<size_t, uint64_t> early_ends_;  // How many have each such hash.
  bool has_forgotten_ends_ = false;
  uint64_t dropped_ = 0;
};

}  // namespace postern::report
