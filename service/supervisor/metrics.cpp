#include "service/supervisor/metrics.hpp"

#include <fmt/format.h>

namespace postern {
namespace {

class Exposition {
 public:
  void declare(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("postern_supervisor_{}", name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }
  void add(std::string_view suffix, double value) { text += fmt::format("{}{} {}\n", name_, suffix, value); }
  void add(std::string_view suffix, uint64_t value) { text += fmt::format("{}{} {}\n", name_, suffix, value); }

  std::string text;

 private:
  std::string name_;
};

std::string label(std::string_view name, std::string_view value) {
  return fmt::format("{{{}=\"{}\"}}", name, value);
}

void add_state(Exposition& page, const SupervisorMetrics::State& state) {
  const auto add_queues = [&](std::string_view name, size_t Slots::Use::*field, std::string_view help) {
    page.declare(name, "gauge", help);
    for (const auto& [queue, use] : state.queues) page.add(label("queue", queue), uint64_t{use.*field});
  };
  add_queues("running", &Slots::Use::running, "Runs that have a slot.");
  add_queues("running_limit", &Slots::Use::max_running, "The most runs that can have one.");
  add_queues("queued", &Slots::Use::queued, "Runs that wait for a slot.");
  add_queues("queued_limit", &Slots::Use::max_queued, "The most runs that can wait.");
  page.declare("sessions", "gauge", "Sessions that run, or are starting.");
  page.add("", uint64_t{state.sessions});
  page.declare("sessions_limit", "gauge", "The most sessions that can run.");
  page.add("", uint64_t{state.max_sessions});

  const GateVerdict& gate = state.gate;
  page.declare("go", "gauge", "1 if /health says GO.");
  page.add("", uint64_t{gate.no_go_reasons().empty()});
  page.declare("gate_check", "gauge", "1 if that check of the gate says GO.");
  page.add(label("check", "hostPrimitives"), uint64_t{gate.host.empty()});
  page.add(label("check", "adrCosign"), uint64_t{gate.cosign.empty()});
  page.add(label("check", "productionCutoverGate"), uint64_t{gate.cutover.empty()});
}

}  // namespace

void SupervisorMetrics::count_run(Outcome outcome) {
  const std::lock_guard lock{mutex_};
  ++runs_[outcome];
}

void SupervisorMetrics::count_refusal(ErrorCode code) {
  const std::lock_guard lock{mutex_};
  ++refusals_[code];
}

void SupervisorMetrics::count_start(Clock::duration time) {
  const double seconds = std::chrono::duration<double>(time).count();
  const std::lock_guard lock{mutex_};
  ++starts_;
  start_seconds_ += seconds;
  for (size_t i = 0; i < start_bounds.size(); ++i) starts_within_.at(i) += seconds <= start_bounds.at(i) ? 1 : 0;
}

// Each counter is there from the start, since Prometheus sees no increase in one that appears.
std::string SupervisorMetrics::format(const State& state) {
  Exposition page;
  const std::lock_guard lock{mutex_};
  page.declare("runs_total", "counter", "Runs that have ended, by outcome.");
  for (int i = 0; i <= static_cast<int>(Outcome::failed_to_start); ++i)
    page.add(label("outcome", token(static_cast<Outcome>(i))), runs_[static_cast<Outcome>(i)]);
  page.declare("refusals_total", "counter", "Requests that were refused, by the error's code.");
  for (int i = 0; i <= static_cast<int>(last_enumerator(ErrorCode{})); ++i)
    page.add(label("code", token(static_cast<ErrorCode>(i))), refusals_[static_cast<ErrorCode>(i)]);
  page.declare("start_seconds", "histogram", "The time from a free slot to a started sandbox.");
  for (size_t i = 0; i < start_bounds.size(); ++i)
    page.add("_bucket" + label("le", fmt::format("{}", start_bounds.at(i))), starts_within_.at(i));
  page.add("_bucket" + label("le", "+Inf"), starts_);
  page.add("_sum", start_seconds_);
  page.add("_count", starts_);
  add_state(page, state);
  return std::move(page.text);
}

}  // namespace postern
