#include "tools/cli/report/timeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace postern::report {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

// Each is a multiple of the one before, so no interval is ever split.
milliseconds next_step(milliseconds step) {
  constexpr std::array<milliseconds, 16> steps{50ms, 100ms, 500ms, 1s, 5s, 10s, 30s, 1min,
                                               5min, 10min, 30min, 1h, 3h, 6h,  12h, 24h};
  const auto* next = std::ranges::upper_bound(steps, step);
  return next == steps.end() ? 2 * step : *next;
}

}  // namespace

void Timeline::add(Time time, const Interval& counts) {
  period_.add({time, time});
  while ((end() - start()) / step_ > max_intervals) {
    step_ = next_step(step_);
    for (const auto& [begin, old] : std::exchange(intervals_, {})) add_to_interval(begin, old);
  }
  add_to_interval(time, counts);
}

Timeline::Interval Timeline::at(Time start) const {
  const auto found = intervals_.find(start);
  return found == intervals_.end() ? Interval{} : found->second;
}

void Timeline::add_to_interval(Time time, const Interval& counts) {
  Interval& interval = intervals_[start_of(time)];
  interval.allowed += counts.allowed;
  interval.refused += counts.refused;
  add_to(interval.lost, counts.lost);
}

}  // namespace postern::report
