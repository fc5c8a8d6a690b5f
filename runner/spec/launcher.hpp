#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/error_code.hpp"
#include "base/fd.hpp"
#include "runner/spec/result.hpp"
#include "runner/spec/spec.hpp"

// The seam between those who want a run and the runtimes that carry one out.

namespace postern {

// Our ends of the workload's standard streams.
struct Streams {
  Fd input;  // With a terminal, input and output are one and the same.
  Fd output;
  Fd errors;  // None if errors join the output.
};

// A further command in a sandbox, beside the main process. Destroying it kills its process group.
class Process {
 public:
  Process() = default;
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  virtual ~Process() = default;

  virtual Streams take_streams() = 0;

  // Sends a signal to its process group.
  virtual void signal(int signal) = 0;
  virtual void resize_terminal(const winsize& size) = 0;

  // In a session, kills it and all its descendants, which may have outlived it.
  virtual void kill_tree() = 0;

  // Turns readable when it has ended.
  virtual int ended_fd() const = 0;

  // How it ended, or nothing if `deadline` came first. The evidence is the sandbox's, and is not repeated here.
  // One that has gone with its sandbox is `cancelled`.
  virtual std::optional<RunResult> wait(Deadline deadline) = 0;
};

// A sandbox whose main process has been started. It ends when that process does, or as a session when it is
// signalled or cancelled. Destroying it kills every process in it, and removes all that was made for it.
class Sandbox {
 public:
  Sandbox() = default;
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  virtual ~Sandbox() = default;

  // Starts a further process, under the same confinement and limits. Any thread may call this.
  virtual std::unique_ptr<Process> start_process(const ProcessSpec& spec) = 0;

  // These are the main process's.
  virtual Streams take_streams() = 0;

  // What was observed at its start, or at its end.
  virtual const Evidence& evidence() const = 0;

  // The evidence, with what has been used and asked for up to now. Any thread may call this.
  Evidence observe();

  // A stream to a TCP port on the sandbox's loopback. Throws if nothing listens there. Any thread may call this.
  virtual Fd connect(uint16_t port) = 0;

  // Adds to SandboxSpec::routes, where the sandbox can take more. Any thread may call this.
  virtual void add_routes(const std::vector<Cidr>& /*ranges*/) {}

  // Sends a signal to the main process's group.
  virtual void signal(int signal) = 0;

  virtual void resize_terminal(const winsize& size) = 0;

  // Whether the workload has stopped since the last call, as on Ctrl-Z. wait() learns of that.
  virtual bool take_stop() { return false; }

  // Makes every process stop until resume(). False if that cannot be done.
  virtual bool suspend() { return false; }
  virtual void resume() {}

  // Kills all that still runs at `when`.
  virtual void cancel(Deadline when) = 0;

  // Turns readable when wait() has work to do. Deadlines are enforced only within wait().
  virtual int attention_fd() const = 0;

  // The result, once no process of the run is left. Nothing if `deadline` came first.
  std::optional<RunResult> wait(Deadline deadline);

 private:
  // Attends to what has happened, without waiting.
  virtual bool has_ended() = 0;

  // Called once it has ended.
  virtual RunResult finish() = 0;

  // Brings a copy of the evidence up to date.
  virtual void observe_use(Evidence& evidence) const = 0;

  std::mutex result_mutex_;
  std::optional<RunResult> result_;
};

class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  // Starts the workload with every protection in place, or throws a Refusal without having started it.
  // The sandbox must not outlive the launcher.
  std::unique_ptr<Sandbox> launch(const RunSpec& spec);

 private:
  // `spec` is valid. What this throws becomes a Refusal.
  virtual std::unique_ptr<Sandbox> build(const RunSpec& spec) = 0;
};

// The code of the Refusal for a sandbox that cannot be built.
constexpr ErrorCode unavailable_code(NetworkMode mode) {
  return mode == NetworkMode::proxy_only ? ErrorCode::proxy_only_unavailable : ErrorCode::sandbox_unavailable;
}

// Throws a Refusal, `cancelled`, if a signal or one of the run's stops has come.
void throw_if_cancelled(const RunSpec& spec);

// Each throws a Refusal under the production profile: for --learn, and for any protection that is `lacking`.
void refuse_learning_in(Profile profile, const RunSpec& spec);
void refuse_degraded_in(Profile profile, const std::vector<std::string>& lacking, std::string_view advice = {});

// Puts a helper's report of its confinement into the evidence. If a protection is missing, the run is degraded, or
// under the production profile this throws a Refusal.
void note_helper(Evidence& evidence, const std::string& name, const Confinement& confinement);
void refuse_unconfined_in(Profile profile, const std::string& name, const Confinement& confinement);

}  // namespace postern
