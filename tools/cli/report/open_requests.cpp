#include "tools/cli/report/open_requests.hpp"

#include <fmt/format.h>

namespace postern::report {
namespace {

// The proxy writes an `open` line after two seconds. This leaves a margin.
constexpr uint64_t long_request_ms = 1000;

bool may_have_open_line(const LogRecord& end) {
  return !end.is_squids && (end.duration_ms >= long_request_ms || (end.is_refused && end.has_passed_bytes()));
}

size_t hash_of(const LogRecord& record) {
  return std::hash<std::string>{}(fmt::format("{} {} {} {} {} {}", record.time.time_since_epoch().count(),
                                              record.run, record.client, record.method,
                                              record.target ? record.target->text() : "", record.path));
}

size_t bytes_of(const LogRecord& record) {
  return sizeof record + record.path.size() + record.rule.size() + record.bad_host.size() +
         (record.target ? record.target->host.text().size() : 0);
}

}  // namespace

void OpenRequests::note_open(LogRecord record) {
  const size_t hash = hash_of(record);
  if (const auto end = early_ends_.find(hash); end != early_ends_.end()) {
    if (--end->second == 0) early_ends_.erase(end);
  } else if (has_forgotten_ends_ || open_bytes_ + bytes_of(record) > max_open_bytes) {
    ++dropped_;
  } else {
    open_bytes_ += bytes_of(record);
    open_.emplace(hash, std::move(record));
  }
}

void OpenRequests::note_end(const LogRecord& record) {
  if (open_.empty() && !may_have_open_line(record)) return;
  const size_t hash = hash_of(record);
  // A short request may have begun in the same millisecond as a long one.
  const auto open = open_.find(hash);
  if (open != open_.end() && (may_have_open_line(record) || record.duration_ms >= open->second.duration_ms)) {
    open_bytes_ -= bytes_of(open->second);
    open_.erase(open);
  } else if (may_have_open_line(record)) {
    has_forgotten_ends_ |= early_ends_.size() == max_early_ends;
    if (!has_forgotten_ends_) ++early_ends_[hash];
  }
}

std::vector<LogRecord> OpenRequests::take_unended() {
  std::vector<LogRecord> records;
  for (; !open_.empty(); open_.erase(open_.begin())) records.push_back(std::move(open_.begin()->second));
  return records;
}

}  // namespace postern::report
