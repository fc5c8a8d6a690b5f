#include "proxy/traffic.hpp"

namespace postern {

void TrafficCounter::count(const Target& target, Reason reason) {
  std::pair key{target.text(), reason};
  const std::lock_guard lock{mutex_};
  if (const auto known = positions_.find(key); known != positions_.end()) {
    ++traffic_.destinations[known->second].requests;
  } else if (size_t& kept = reason == Reason::listed ? reached_ : others_; kept < Traffic::max_destinations) {
    ++kept;
    positions_.emplace(std::move(key), traffic_.destinations.size());
    traffic_.destinations.push_back({target, reason, 1});
  } else {
    ++traffic_.left_out;
  }
}

Traffic TrafficCounter::traffic() {
  const std::lock_guard lock{mutex_};
  return traffic_;
}

}  // namespace postern
