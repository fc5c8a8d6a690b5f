#pragma once

#include <condition_variable>
#include <shared_mutex>

#include "service/protocol/messages.hpp"
#include "service/supervisor/session_report.hpp"
#include "service/supervisor/workspaces.hpp"

namespace postern {

struct RunContext;

// A sandbox without a main process, in which runs come and go. One thread attends to it, and any may call the rest.
// Once it has ended, those that need the sandbox throw a Refusal, `session_ended`.
class SandboxSession {
 public:
  static constexpr size_t max_ports = 64;

  // Builds the sandbox, or throws a Refusal. `stops` are as in RunSpec.
  SandboxSession(RunContext& context, const StartSession& request, std::vector<int> stops);

  // Returns once it has ended. `on_removed` is called when all that was made for it is gone.
  void attend(const std::function<void()>& on_removed);

  void end(SessionEnd reason);  // The first reason stands.
  bool await_end();             // Until after that call. False if it takes too long.

  void change(const ChangeSession& request);
  std::string publish(uint16_t port);  // Gives the name under which the routers find it.

  // While this is held, the session is not idle. It must not outlive the session.
  std::shared_ptr<void> count_run();
  void attest_run(const RunSpec& run) const;  // Has the statements of the session and of the run name each other.
  std::unique_ptr<Process> start_process(ProcessSpec process);
  Fd connect(uint16_t port);

  SessionFacts facts();  // With the evidence as it was last observed.
  Evidence observe();    // Brings that up to date.
  const std::string& id() const { return spec_.id; }

 private:
  std::shared_lock<std::shared_mutex> lock_sandbox();
  Deadline next_deadline();
  std::string sign(RunResult result);
  void conclude(const RunResult& result);

  RunContext& context_;
  RunSpec spec_;
  Workspaces::Use workspace_;
  Deadline oldest_;  // The ceiling's end to its life.
  Fd changed_ = make_event();
  std::mutex changing_;  // One change at a time.

  std::shared_mutex sandbox_mutex_;  // Only its removal is exclusive.
  std::unique_ptr<Sandbox> sandbox_;

  struct Port {
    std::string name;
    std::shared_ptr<void> listing;
  };

  std::mutex mutex_;  // For all that follows.
  std::condition_variable gone_;
  SessionFacts facts_;
  Deadline expires_;
  Deadline last_used_ = Clock::now();
  std::map<uint16_t, Port> ports_;
  bool is_gone_ = false;
};

}  // namespace postern
