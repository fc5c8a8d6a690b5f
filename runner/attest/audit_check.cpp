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

std::optional<std::string> AuditCheck::time_in_json(std::string_view line) const {
  // An id has nothing that JSON must escape, but a forged line could escape it all the same.
  if (line.find(run_) == std::string_view::npos && line.find("\\u") == std::string_view::npos) return std::nullopt;
  boost::system::error_code error;
  const boost::json::value record = boost::json::parse(line, error);
  if (!error) return text_at(record, "/run") == run_ ? std::optional{text_at(record, "/time")} : std::nullopt;
  // It is torn, or is meant for a reader that is less strict.
  if (line.find('"' + run_ + '"') == std::string_view::npos) return std::nullopt;
  constexpr std::string_view start = R"({"time":")";
  return std::string(line.starts_with(start) ? line.substr(start.size(), started_.size()) : "");
}

// The first field is the time in seconds, and the eighth the user, for whom the run stands.
std::optional<std::string> AuditCheck::time_in_squid(std::string_view line) const {
  const std::vector<std::string_view> fields = split(line, " \t");
  if (fields.size() < 8 || fields[7] != run_) return std::nullopt;
  std::string_view fraction = fields[0];
  const auto seconds = parse_number<uint32_t>(take_until(fraction, '.'));
  const auto thousandths = fraction.size() == 3 ? parse_number<uint16_t>(fraction) : std::nullopt;
  if (!seconds || !thousandths) return "";
  return utc_time(std::chrono::sys_seconds{std::chrono::seconds{*seconds}} +
                  std::chrono::milliseconds{*thousandths});
}

void AuditCheck::add_line(std::string_view line) {
  line = trim(line);  // Also a byte-order mark and a carriage return, which a copy may have gained.
  if (line.empty()) return;
  const std::optional<std::string> time = is_squid_ ? time_in_squid(line) : time_in_json(line);
  if (!time) return void(++other_lines_);
  if (!is_within_run(*time)) return void(++lines_outside_run_);
  ++found_;
  digest_.add(line);
  digest_.add("\n");
}

void AuditCheck::add_bytes(std::string_view bytes) {
  while (!bytes.empty() && !has_long_line_) {
    const bool has_end = bytes.find('\n') != std::string_view::npos;
    line_ += take_until(bytes, '\n');
    has_long_line_ = line_.size() > max_line_bytes;
    if (has_end) end_log();
  }
}

void AuditCheck::end_log() {
  if (!has_long_line_) add_line(line_);
  line_.clear();
}

std::optional<std::string> AuditCheck::problem() const {
  if (has_long_line_) return "the log has a line of more than 1 MiB, which Postern has not written";
  if (found_ != records_) {
    const bool may_be_late = found_ > records_ && found_ - records_ <= lost_;
    return fmt::format("the log has {} records of the run {}, and the statement has {}{}", found_, run_, records_,
                       may_be_late ? "; those that it counts as lost may have been written later" : "");
  }
  if (digest_.digest() != expected_) return "the log's records of the run " + run_ + " were changed or reordered";
  return std::nullopt;
}

}  // namespace postern
