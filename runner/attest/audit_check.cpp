#include "runner/attest/audit_check.hpp"

#include <fmt/format.h>

#include <boost/json/parse.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace postern {

AuditCheck::AuditCheck(const boost::json::value& predicate)
    : run_(text_at(predicate, "/runId")),
      started_(text_at(predicate, "/startedOn")),
      finished_(text_at(predicate, "/finishedOn")),
      is_squid_(text_at(predicate, "/audit/format") == "squid"),
      records_(number_at(predicate, "/audit/records")),
      lost_(number_at(predicate, "/audit/lost")),
      expected_(text_at(predicate, "/audit/sha256")) {}

// Times in UTC, in the one form that Postern writes, sort as text. One in any other form cannot be told to lie
// outside, so it counts.
bool AuditCheck::is_within_run(const std::string& time) const {
  const auto has_same_form = [](char one, char other) { return is_digit(one) ? is_digit(other) : one == other; };
  return !std::ranges::equal(time, started_, has_same_form) || (time >= started_ && time <= finished_);
}

bool AuditCheck::is_runs_json(std::string_view line) const {
  // An id has nothing that JSON must escape, but a forged line could escape it all the same.
  if (line.find(run_) == std::string_view::npos && line.find("\\u") == std::string_view::npos) return false;
  boost::system::error_code error;
  const boost::json::value record = boost::json::parse(line, error);
  // Before the run's first record, a torn line is what a crash of an earlier run with this id has left.
  if (error) return (found_ > 0 || records_ == 0) && line.find(R"("run":")" + run_ + '"') != std::string_view::npos;
  return text_at(record, "/run") == run_ && is_within_run(text_at(record, "/time"));
}

// The first field is the time in seconds, and the eighth the user, for whom the run stands.
bool AuditCheck::is_runs_squid(std::string_view line) const {
  const std::vector<std::string_view> fields = split(line, " \t");
  if (fields.size() < 8 || fields[7] != run_) return false;
  std::string_view fraction = fields[0];
  const auto seconds = parse_number<uint32_t>(take_until(fraction, '.'));
  const auto thousandths = fraction.size() == 3 ? parse_number<uint16_t>(fraction) : std::nullopt;
  if (!seconds || !thousandths) return true;
  return is_within_run(
      utc_time(std::chrono::sys_seconds{std::chrono::seconds{*seconds}} + std::chrono::milliseconds{*thousandths}));
}

void AuditCheck::add_line(std::string_view line) {
  line = trim(line);  // Also a byte-order mark and a carriage return, which a copy may have gained.
  if (line.empty()) return;
  if (!(is_squid_ ? is_runs_squid(line) : is_runs_json(line))) return void(++other_lines_);
  if (++found_ > records_) return;
  digest_.add(line);
  digest_.add("\n");
}

void AuditCheck::add_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool has_end = bytes.find('\n') != std::string_view::npos;
    const std::string_view piece = take_until(bytes, '\n');
    is_too_long_ |= line_.size() + piece.size() > max_line_bytes;
    if (!is_too_long_) line_ += piece;
    if (has_end) end_log();
  }
}

void AuditCheck::end_log() {
  if (std::exchange(is_too_long_, false)) {
    ++other_lines_;
  } else {
    add_line(line_);
  }
  line_.clear();
}

std::optional<std::string> AuditCheck::problem() const {
  if (found_ < records_ || late_records() > lost_)
    return fmt::format("the log has {} records of the run {}, and the statement has {}", found_, run_, records_);
  if (digest_.digest() != expected_) return "the log's records of the run " + run_ + " were changed or reordered";
  return std::nullopt;
}

}  // namespace postern
