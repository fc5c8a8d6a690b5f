#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "allowlist/target.hpp"
#include "deny/reason.hpp"
#include "net/log/line_tally.hpp"

namespace postern {

// Where one run asked to go, and how that ended.
struct Traffic {
  static constexpr size_t max_destinations = 10'000;  // That were reached, and as many that were not.

  struct Destination {
    Target target;
    Reason reason;  // `listed` if it was reached.
    uint64_t requests;
    std::optional<Reason> hello_refusal{};  // For sni_mismatch, as in AuditRecord.
    bool was_inspected = false;
    // Where the target as a whole is not allowed: the rule that has allowed these requests, or that would.
    std::string request_rule{};

    // Of a refusal: the flag that would allow it, or else its cause.
    std::string advice() const;
  };

  std::vector<Destination> destinations;  // In the order of their first request.
  uint64_t left_out = 0;                  // Requests to destinations past the limit.
  std::optional<LineTally::Sum> audit{};  // Of its records, once the run has ended, if they were tallied.
};

// Any thread may call it.
class TrafficCounter {
 public:
  void count(Traffic::Destination one);  // Whose `requests` is 1.
  Traffic traffic();

 private:
  std::mutex mutex_;
  Traffic traffic_;
  size_t reached_ = 0;
  size_t others_ = 0;
  std::map<std::tuple<std::string, Reason, std::optional<Reason>, bool, std::string>, size_t> positions_;
};

}  // namespace postern
