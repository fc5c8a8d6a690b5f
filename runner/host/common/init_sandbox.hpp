#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runner/host/common/resources.hpp"
#include "runner/host/common/runtime.hpp"
#include "runner/host/common/watchdog.hpp"
#include "runner/sandbox/progress.hpp"
#include "runner/sandbox/spares.hpp"

namespace postern {

// A sandbox on this host whose process 1 is sandbox-init.
class InitSandbox final : public Sandbox, public PreparedSandbox {
 public:
  // `evidence` has what only the launcher knows. Observes the sandbox from outside, and throws unless
  // every protection is there.
  InitSandbox(const SandboxSpec& spec, SandboxResources resources, View view, Runtime runtime, Evidence evidence);
  ~InitSandbox() override;

  // For one that was built ahead: observes again what may have changed since. False if it is of no use any more.
  bool refresh(const SandboxSpec& spec);

  // Opens its network and starts the main process. Call it once, before any of the rest.
  void start(const RunSpec& spec);

  std::unique_ptr<Process> start_process(const ProcessSpec& spec) override;
  Streams take_streams() override { return std::move(streams_); }
  const Evidence& evidence() const override { return evidence_; }
  Fd connect(uint16_t port) override;
  void add_routes(const std::vector<Cidr>& ranges) override;
  void signal(int signal) override;
  void resize_terminal(const winsize& size) override;
  bool take_stop() override { return std::exchange(has_stopped_, false); }
  bool suspend() override;
  void resume() override;
  void cancel(Deadline when) override { progress_.cancel(when); }
  int attention_fd() const override { return attention_.fd(); }

 private:
  bool send_request(const init::Request& request);
  pid_t set_up(const SandboxSpec& spec);
  void open_streams(const StdioPlan& plan);
  init::StartProcess request_for(const ProcessSpec& process) const;
  std::string observe_init(pid_t init, ProcessEvidence outside);
  void verify(pid_t init, ProcessEvidence outside);
  bool keep_guards();
  void take_report();
  bool has_ended() override;
  void kill();
  void observe_resources(Evidence& evidence) const;
  void observe_use(Evidence& evidence) const override;
  RunResult finish() override;

  SandboxResources resources_;
  SandboxSpec spec_;
  std::optional<Endpoint> proxy_;
  View view_;
  Runtime runtime_;
  std::mutex send_mutex_;
  Evidence evidence_;
  Streams streams_;
  Fd terminal_;                            // Its master, unless that is within gVisor.
  std::unique_ptr<GuardMonitor> monitor_;  // None if no share has a guard to keep.
  Fd init_;
  Fd scratch_;
  Fd workspace_;  // As the sandbox has it.
  EventSet attention_;
  Progress progress_;
  std::optional<Watchdog> watchdog_;  // While the sandbox is suspended.
  bool has_stopped_ = false;
  bool is_suspended_ = false;
  bool init_is_done_ = false;
  bool workload_is_gone_ = false;  // Init has seen the last of its processes end.
};

}  // namespace postern
