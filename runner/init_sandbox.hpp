#pragma once

#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/process.hpp"
#include "runner/facilities.hpp"
#include "runner/launcher.hpp"
#include "runner/view/guard_watch.hpp"

namespace postern {

// A runtime that has been told to start sandbox-init.
struct Runtime {
  Child process;
  Channel channel;  // To sandbox-init.
  Fd complaints;    // The runtime's and init's standard error.
};

// A sandbox on this host whose process 1 is sandbox-init.
class InitSandbox final : public Sandbox {
 public:
  static constexpr std::chrono::seconds start_time{60};

  // `evidence` has what only the launcher knows. Observes the sandbox from outside, and starts the
  // workload only if every protection is there. Throws otherwise.
  InitSandbox(const RunSpec& spec, Provisions provisions, View view, Runtime runtime, Evidence evidence);
  ~InitSandbox() override;

  Streams take_streams() override { return std::move(streams_); }
  const Evidence& evidence() const override { return evidence_; }
  Fd connect(uint16_t port) override;
  void signal(int signal) override;
  void cancel(Deadline when) override;
  int attention_fd() const override { return attention_.get(); }
  std::optional<RunResult> wait(Deadline deadline) override;

 private:
  Message ask(const std::vector<std::string>& words);
  pid_t set_up(const RunSpec& spec);
  void verify(pid_t init);
  void start(const RunSpec& spec);
  void set_alarm();
  void watch(int fd, uint32_t events) const;
  bool has_ended();
  void fail(const std::string& code, const std::string& message);
  void kill();
  void observe_use();
  void settle_outcome();
  void finish();

  Provisions provisions_;
  View view_;
  Runtime runtime_;
  Evidence evidence_;
  Streams streams_;
  GuardWatch guards_;
  Fd init_;
  Fd scratch_;
  Fd workspace_;
  Fd alarm_;
  Fd attention_;

  Deadline started_;
  Deadline timeout_at_ = no_deadline;
  Deadline cancel_at_ = no_deadline;
  std::optional<Outcome> killed_for_;
  std::optional<int> wait_status_;
  RunResult result_;
  bool finished_ = false;
};

}  // namespace postern
