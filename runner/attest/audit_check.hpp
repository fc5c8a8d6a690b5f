#pragma once

#include <boost/json/value.hpp>
#include <optional>
#include <string>

#include "base/hash.hpp"

namespace postern {

// Compares audit logs with what a statement says of its run's records. A log may hold other runs too, also earlier
// and later ones with the same id, so the run's records are the lines that have its id and lie within its time.
class AuditCheck {
 public:
  static constexpr size_t max_line_bytes = size_t{1} << 20;  // A longer line is no record.

  // `predicate` must have an `audit`.
  explicit AuditCheck(const boost::json::value& predicate);

  // Each log in turn, the oldest first, in pieces of any size.
  void add_bytes(std::string_view bytes);
  void end_log();

  // Nothing if the logs hold exactly those records, in their order.
  std::optional<std::string> problem() const;

  uint64_t other_lines() const { return other_lines_; }
  // Records that the statement counts as lost, and that were written after all. Their content is not signed.
  uint64_t late_records() const { return found_ - std::min(found_, records_); }

 private:
  void add_line(std::string_view line);
  bool is_runs_json(std::string_view line) const;
  bool is_runs_squid(std::string_view line) const;
  bool is_within_run(const std::string& time) const;

  std::string run_;
  std::string started_;
  std::string finished_;
  bool is_squid_;
  uint64_t records_;
  uint64_t lost_;
  std::string expected_;

  std::string line_;
  bool is_too_long_ = false;
  Sha256 digest_;
  uint64_t found_ = 0;
  uint64_t other_lines_ = 0;
};

}  // namespace postern
