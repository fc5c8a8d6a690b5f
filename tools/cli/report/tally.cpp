#include "tools/cli/report/tally.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace postern::report {
namespace {

using Event = LogRecord::Event;

Subject destination_of(const LogRecord& record) {
  if (!record.target) return {record.bad_host};
  return {record.target->host.text(), record.target->port, true};
}

Subject cause_of(const LogRecord& record) {
  Subject subject = destination_of(record);
  subject.reason = record.reason;
  if (record.is_squids) subject.status = record.status;
  return subject;
}

Subject refusal_of(const LogRecord& record, bool is_judged_by_itself) {
  Subject subject = cause_of(record);
  if (is_judged_by_itself && record.is_http_request()) {
    subject.method = record.method;
    subject.path = record.path;
  }
  if (record.server_name) subject.server_name = record.server_name->text();
  subject.hello_reason = record.hello_reason;
  return subject;
}

}  // namespace

void Tally::add_file(const std::string& path) {
  LogFile file{path == "-" ? "standard input" : path};
  file.is_damaged = !read_log_lines(path, [&](const LogLine& line) { add_line(line, file); });
  end_file(std::move(file));
}

void Tally::add_line(const LogLine& line, LogFile& file) {
  std::optional<LogRecord> record = parse_record(line.text);
  if (!record) {
    if (file.unreadable_lines++ == 0) file.first_unreadable_line = line.number;
    if (is_torn_record(line.text)) ++file.torn_lines;
    return;
  }
  ++(record->event == Event::unknown ? file.unknown_events : file.records);
  switch (record->event) {
    case Event::end:
      open_.note_end(*record);
      count_request(*record);
      break;
    case Event::open: open_.note_open(std::move(*record)); break;
    case Event::lost:
      add_to(sums_.lost, record->lost);
      sums_.timeline.add(record->time, {.lost = record->lost});
      break;
    case Event::unknown: break;
  }
}

void Tally::end_file(LogFile file) {
  if (!file.is_log())
    throw Error(file.name +
                " is not an audit log: none of its lines is a record in JSON or in Squid's native format");
  sums_.files.push_back(std::move(file));
}

const Sums& Tally::finish() {
  for (LogRecord& record : open_.take_unended()) {
    record.has_failed = record.status == 0;  // Unless bytes have passed, it was still being dialled.
    ++sums_.unended;
    count_request(record);
  }
  sums_.unpaired_open_lines = open_.dropped();
  std::ranges::stable_sort(sums_.files, {}, &LogFile::name);
  return sums_;
}

void Tally::count_request(const LogRecord& record) {
  const Counts counts = Counts::of(record);
  sums_.all.add(counts);
  sums_.timeline.add(record.time, {.allowed = record.is_refused ? 0U : 1U, .refused = record.is_refused ? 1U : 0U});
  if (record.is_squids) ++sums_.in_squid_format;
  const bool has_request_rules = usage_.note(record);

  const bool has_succeeded = !record.is_refused && !record.has_failed;
  if (has_succeeded || record.has_passed_bytes()) sums_.reached.add(destination_of(record), counts);
  if (record.is_refused) {
    ++sums_.refusals;
    if (record.has_passed_bytes()) ++sums_.cut_off;
    // Squid's format shows that a request was inspected only if it went to port 443.
    sums_.refused.add(refusal_of(record, record.is_inspected || (record.is_squids && has_request_rules)), counts);
  } else if (record.has_failed && !record.has_passed_bytes()) {
    ++sums_.failures;
    sums_.failed.add(cause_of(record), counts);
  }
}

}  // namespace postern::report
