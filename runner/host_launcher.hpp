#pragma once

#include <optional>
#include <string>

#include "base/channel.hpp"
#include "base/process.hpp"
#include "runner/confine/observe.hpp"
#include "runner/host.hpp"
#include "runner/launcher.hpp"
#include "runner/view/view.hpp"

// What the launchers have in common whose sandboxes are on this host.

namespace postern {

// The launcher for the runtime that `host` names. Throws if that cannot be had.
std::unique_ptr<Launcher> make_launcher(Facilities& facilities, const HostSettings& host);

class HostLauncher : public Launcher {
 public:
  std::unique_ptr<Sandbox> launch(const RunSpec& spec) final;

 private:
  // `spec` is valid. What this throws becomes a Refusal.
  virtual std::unique_ptr<Sandbox> build(const RunSpec& spec) = 0;
};

// A runtime that has been told to start sandbox-init.
struct Runtime {
  static constexpr std::chrono::seconds start_time{60};

  Child process;
  Channel channel;  // To sandbox-init.
  Fd complaints;    // The runtime's and init's standard error.
  std::optional<SeenInGvisor> gvisor{};

  // Init's answer. Throws with the complaints if there is none.
  Message ask(const std::vector<std::string>& words, const std::vector<int>& descriptors = {}) const;
};

// What is known of a run before its sandbox is built.
Evidence evidence_of(const std::string& runtime);

// For the child that becomes the runtime: it joins the run's cgroup and network and stages the view, and then
// leaves all privilege but the capabilities in the mask `passed_on`.
void enter_run(const Provisions& provisions, const View& view, const Limits& limits);
void leave_privilege(uint64_t passed_on = 0);

}  // namespace postern
