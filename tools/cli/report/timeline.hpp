#pragma once

#include <map>

#include "tools/cli/report/log_record.hpp"

namespace postern::report {

// A sum that stops at the largest number, whatever a log claims.
inline void add_to(uint64_t& sum, uint64_t more) { sum = more > UINT64_MAX - sum ? UINT64_MAX : sum + more; }

// The first and the last of some moments. It is empty until it has been given one.
struct Period {
  Time first = Time::max();
  Time last = Time::min();

  bool is_empty() const { return first > last; }
  void add(const Period& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

// Counts in intervals of a round length, which grows so that there are never too many. The order in which they
// are added makes no difference.
class Timeline {
 public:
  static constexpr int64_t max_intervals = 120;

  struct Interval {
    uint64_t allowed = 0;
    uint64_t refused = 0;
    uint64_t lost = 0;
  };

  void add(Time time, const Interval& counts);

  const Period& period() const { return period_; }
  std::chrono::milliseconds step() const { return step_; }

  // These need a period that is not empty.
  Time start() const { return start_of(period_.first); }
  Time end() const { return start_of(period_.last) + step_; }
  Interval at(Time start) const;

 private:
  Time start_of(Time time) const { return time - time.time_since_epoch() % step_; }
  void add_to_interval(Time time, const Interval& counts);

  Period period_;
  std::chrono::milliseconds step_{10};
  std::map<Time, Interval> intervals_;
};

}  // namespace postern::report
