#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <compare>
#include <vector>

#include "tools/cli/report/timeline.hpp"

namespace postern::report {

// What the requests of one row have in common.
struct Subject {
  std::string host;  // If it is no valid one, then what stood in its place.
  uint16_t port = 0;
  bool has_target = false;
  // The rest is only for requests that were refused or have failed.
  std::string reason{};
  uint64_t status = 0;   // Only where the log has no reason.
  std::string method{};  // This and the path are only for a request that was judged by itself.
  std::string path{};
  std::string server_name{};
  std::string hello_reason{};

  std::optional<Target> target() const;
  std::strong_ordering operator<=>(const Subject&) const = default;
};

struct Counts {
  uint64_t requests = 0;
  uint64_t inspected = 0;
  uint64_t bytes_up = 0;
  uint64_t bytes_down = 0;
  bool knows_bytes_up = false;
  Period period{};     // Of the starts of the requests.
  std::string rule{};  // That of the latest.

  static Counts of(const LogRecord& record);
  void add(const Counts& other);
};

// Counts by subject, in bounded memory. When it is full, the less busy half gives way, so a flood of names cannot
// keep out a busy host that comes after it.
class SubjectTable {
 public:
  static constexpr size_t max_subjects = 50'000;
  static constexpr size_t max_text_bytes = size_t{16} << 20;

  using Entry = std::pair<const Subject, Counts>;

  void add(Subject subject, const Counts& counts);

  std::vector<const Entry*> most_requests_first() const;

  // The requests of the subjects that have given way.
  uint64_t left_out() const { return left_out_; }

 private:
  struct Hash {
    size_t operator()(const Subject& subject) const;
  };

  void drop_less_busy_half();

  boost::unordered_flat_map<Subject, Counts, Hash> entries_;
  size_t text_bytes_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace postern::report
