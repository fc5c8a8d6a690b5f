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
  static constexpr size_t max_line_bytes = size_t{1} << 20;  // A longer one cannot be told from a record.

  // `predicate` must have an `audit`.
  explicit AuditCheck(const boost::json::value& predicate);

  // Each log in turn, the oldest first, in pieces of any size.
  void add_bytes(std::string_view bytes);
  void end_log();

  // Nothing if the logs hold exactly those records, in their order.
  std::optional<std::string> problem() const;

  uint64_t other_lines() const { return other_lines_; }
  uint64_t lines_outside_run() const { return lines_outside_run_; }  // They have its id, and another time.

 private:
  void add_line(std::string_view line);
  // The time of a line that has the run's id. Empty if that cannot be read.
  std::optional<std::string> time_in_json(std::string_view line) const;
  std::optional<std::string> time_in_squid(std::string_view line) const;
  bool is_within_run(const std::string& time) const;

  std::string run_;
  std::string started_;
  std::string finished_;
  bool is_squid_;
  uint64_t records_;
  uint64_t lost_;
  std::string expected_;

  std::string line_;
  bool has_long_line_ = false;
  Sha256 digest_;
  uint64_t found_ = 0;
  uint64_t other_lines_ = 0;
  uint64_t lines_outside_run_ = 0;
};

}  // namespace postern
