#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "runner/host_launcher.hpp"
#include "runner/progress.hpp"
#include "runner/view/guard_watch.hpp"

namespace postern {

// A sandbox on this host whose process 1 is sandbox-init.
class InitSandbox final : public Sandbox {
 public:
  // `evidence` has what only the launcher knows. Observes the sandbox from outside, and starts the
  // workload only if every protection is there. Throws otherwise.
  InitSandbox(const RunSpec& spec, Provisions provisions, View view, Runtime runtime, Evidence evidence);
  ~InitSandbox() override;

  Streams take_streams() override { return std::move(streams_); }
  const Evidence& evidence() const override { return evidence_; }
  Fd connect(uint16_t port) override;
  void signal(int signal) override;
  void resize_terminal(const winsize& size) override;
  void cancel(Deadline when) override { progress_.cancel(when); }
  int attention_fd() const override { return attention_.fd(); }
  std::optional<RunResult> wait(Deadline deadline) override;

 private:
  void tell(const std::vector<std::string>& words, const std::vector<int>& descriptors = {});
  pid_t set_up(const RunSpec& spec);
  std::string observe(pid_t init);
  void verify(pid_t init);
  bool has_ended();
  void kill();
  void observe_use();
  void finish();

  Provisions provisions_;
  View view_;
  Runtime runtime_;
  std::mutex telling_;
  Evidence evidence_;
  Streams streams_;
  Fd terminal_;  // Its master, unless that is within gVisor.
  GuardWatch guards_;
  Fd init_;
  Fd scratch_;
  Fd workspace_;
  EventSet attention_;
  Progress progress_;
  bool finished_ = false;
};

}  // namespace postern
