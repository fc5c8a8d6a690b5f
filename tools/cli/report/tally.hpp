#pragma once

#include "tools/cli/report/log_lines.hpp"
#include "tools/cli/report/open_requests.hpp"
#include "tools/cli/report/rule_usage.hpp"
#include "tools/cli/report/subject_table.hpp"

namespace postern::report {

// How the reading of one file went.
struct LogFile {
  std::string name;
  uint64_t records = 0;
  uint64_t unreadable_lines = 0;
  uint64_t torn_lines = 0;  // Those of them that begin as a record does.
  uint64_t first_unreadable_line = 0;
  uint64_t unknown_events = 0;
  bool is_damaged = false;  // Its compressed data is.

  // An empty file is a log, and so is one that a crash has left with half a record.
  bool is_log() const { return records > 0 || (unreadable_lines == torn_lines && unknown_events == 0); }
};

// What some logs add up to. Each request counts once.
struct Sums {
  SubjectTable reached;
  SubjectTable refused;
  SubjectTable failed;  // Allowed, but no byte has passed.
  Counts all;
  uint64_t refusals = 0;
  uint64_t failures = 0;
  uint64_t cut_off = 0;  // Refused after bytes had passed, and so in two tables.
  uint64_t unended = 0;
  uint64_t unpaired_open_lines = 0;
  uint64_t lost = 0;
  uint64_t in_squid_format = 0;
  Timeline timeline;
  std::vector<LogFile> files;
};

// Adds up logs in bounded memory. Within the limits of its parts, their order makes no difference.
class Tally {
 public:
  explicit Tally(const Rules& rules) : usage_(rules.list) {}

  // Throws if the file cannot be read, or is no audit log.
  void add_file(const std::string& path);

  // The same in steps, for lines that come from elsewhere.
  void add_line(const LogLine& line, LogFile& file);
  void end_file(LogFile file);

  // Call it once, after the last file.
  const Sums& finish();

  const RuleUsage& usage() const { return usage_; }

 private:
  void count_request(const LogRecord& record);

  Sums sums_;
  RuleUsage usage_;
  OpenRequests open_;
};

}  // namespace postern::report
