#pragma once

#include <array>
#include <map>
#include <mutex>

#include "runner/spec/result.hpp"
#include "service/gate/gate.hpp"
#include "service/supervisor/slots.hpp"

namespace postern {

// What a supervisor counts. Every label comes from a fixed set. Any thread may call it.
class SupervisorMetrics {
 public:
  // How things stand at the moment of asking.
  struct State {
    std::map<std::string, Slots::Use> queues;
    size_t sessions;
    size_t max_sessions;
    GateVerdict gate;
  };

  void count_run(Outcome outcome);
  void count_refusal(ErrorCode code);
  void count_start(Clock::duration time);

  // In Prometheus's text format.
  std::string format(const State& state);

 private:
  static constexpr std::array start_bounds{0.01, 0.025, 0.05, 0.1,  0.25, 0.5,  1.0,
                                           2.5,  5.0,   10.0, 30.0, 60.0, 300.0};

  std::mutex mutex_;
  std::map<Outcome, uint64_t> runs_;
  std::map<ErrorCode, uint64_t> refusals_;
  std::array<uint64_t, start_bounds.size()> starts_within_{};
  uint64_t starts_ = 0;
  double start_seconds_ = 0;
};

}  // namespace postern
