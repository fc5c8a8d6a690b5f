#pragma once

#include "runner/host/common/init_sandbox.hpp"

namespace postern {

// A runtime whose sandboxes are on this host.
class HostRuntime {
 public:
  HostRuntime() = default;
  HostRuntime(const HostRuntime&) = delete;
  HostRuntime& operator=(const HostRuntime&) = delete;
  virtual ~HostRuntime() = default;

  // A sandbox that is built and observed, and has no process yet. Any thread may call this.
  virtual std::unique_ptr<InitSandbox> prepare(const SandboxSpec& spec) = 0;
};

class HostLauncher final : public Launcher {
 public:
  // It is short, so that no spare shows an old state of the host, and an idle supervisor holds none.
  static constexpr std::chrono::seconds spare_lifetime{3};
  static constexpr size_t max_spare_builders = 4;

  HostLauncher(std::unique_ptr<HostRuntime> runtime, const Network& network, Profile profile, size_t spares);

 private:
  std::unique_ptr<Sandbox> build(const RunSpec& spec) override;

  std::unique_ptr<HostRuntime> runtime_;
  const Network& network_;
  Profile profile_;
  Spares spares_;
};

}  // namespace postern
