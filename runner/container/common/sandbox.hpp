#pragma once

#include <memory>

#include "runner/container/common/container_channel.hpp"
#include "runner/container/common/engine.hpp"
#include "runner/container/common/source_watch.hpp"
#include "runner/container/common/workspace_copy.hpp"
#include "runner/sandbox/network.hpp"
#include "runner/sandbox/progress.hpp"
#include "runner/spec/launcher.hpp"

namespace postern {

// What a launcher has made, in the order of its making.
struct Container {
  View view;  // Only what is shared and what is writable. The rest is the image.
  SourceWatch guards;
  std::unique_ptr<RunNetwork> network;  // None if the proxy is not ours.
  OwnedContainer owned;
  std::unique_ptr<ContainerChannel> line{};
  Evidence evidence{};
  std::unique_ptr<WorkspaceCopy> workspace{};                           // None unless it is copied.
  std::function<std::optional<Traffic>(bool is_last)> doors_traffic{};  // Set if the Pod has a proxy of its own.
};

// A sandbox that an engine has made, whose process 1 is sandbox-init.
class ContainerSandbox final : public Sandbox {
 public:
  // `container` has been surveyed. Starts the workload, or throws.
  ContainerSandbox(const RunSpec& spec, Container container);

  std::unique_ptr<Process> start_process(const ProcessSpec& spec) override;
  Streams take_streams() override { return std::move(streams_); }
  const Evidence& evidence() const override { return container_.evidence; }
  Fd connect(uint16_t port) override;
  void signal(int signal) override;
  bool take_stop() override { return std::exchange(has_stopped_, false); }
  void resize_terminal(const winsize& size) override;
  void cancel(Deadline when) override;
  int attention_fd() const override { return attention_.fd(); }

 private:
  int proxy_ended_fd() const { return container_.network ? container_.network->proxy_ended_fd() : -1; }
  // For init to end a run by itself, before the engine is told to. With that, a copied workspace loses its changes.
  std::chrono::seconds kill_timeout() const { return std::chrono::seconds{container_.workspace ? 30 : 3}; }
  init::StartProcess plan_start(ProcessSpec process) const;
  void collect_after_exit();
  bool has_ended() override;
  RunResult finish() override;
  void observe_use(Evidence& evidence) const override;

  SandboxSpec spec_;
  Container container_;
  Streams streams_;
  Progress progress_;
  Fd give_up_timer_ = make_timer();
  EventSet attention_;
  Deadline give_up_at_ = no_deadline;
  bool is_being_killed_ = false;
  bool has_stopped_ = false;
  bool has_report_ = false;
  std::optional<Failure> copy_failure_;
};

}  // namespace postern
