#include "service/supervisor/session_run.hpp"

#include <poll.h>

#include <csignal>

namespace postern {
namespace {

// If sandbox-init does not obey by then, only the end of the session can end the run.
constexpr std::chrono::seconds kill_timeout{30};

class SessionRun final : public Sandbox {
 public:
  SessionRun(SandboxSession& session, const RunSpec& spec)
      : session_(session),
        id_(spec.id),
        evidence_(session.facts().evidence),
        process_(session.start_process(spec.process)),
        timeout_at_(Clock::now() + spec.sandbox.limits.time.value()) {
    set_timer(alarm_, timeout_at_);
    for (const int fd : {process_->ended_fd(), alarm_.get()}) attention_.add(fd, POLLIN);
  }
  SessionRun(const SessionRun&) = delete;
  SessionRun& operator=(const SessionRun&) = delete;
  ~SessionRun() override {
    try {
      if (!result_) process_->kill_tree();
    } catch (const Error&) {
      // Closing its channel kills its process group at least.
    }
  }

  std::unique_ptr<Process> start_process(const ProcessSpec& spec) override { return session_.start_process(spec); }
  Streams take_streams() override { return process_->take_streams(); }
  const Evidence& evidence() const override { return evidence_; }
  Fd connect(uint16_t port) override { return session_.connect(port); }
  void signal(int signal) override { signal == SIGKILL ? process_->kill_tree() : process_->signal(signal); }
  void resize_terminal(const winsize& size) override { process_->resize_terminal(size); }
  int attention_fd() const override { return attention_.fd(); }

  void cancel(Deadline when) override {
    if (result_) return process_->kill_tree();
    cancel_at_ = std::min(cancel_at_, when);
    if (!killed_for_) set_timer(alarm_, std::min(cancel_at_, timeout_at_));
  }

 private:
  bool has_ended() override {
    result_ = process_->wait(Clock::now());
    if (result_) return true;
    if (!wait_readable(alarm_.get(), Clock::now())) return false;
    if (killed_for_) session_.end(SessionEnd::failed);
    if (!killed_for_) killed_for_ = timeout_at_ <= cancel_at_ ? Outcome::timeout : Outcome::cancelled;
    process_->kill_tree();
    set_timer(alarm_, Clock::now() + kill_timeout);
    return false;
  }

  RunResult finish() override {
    RunResult result = result_.value();
    result.run_id = id_;
    const bool has_lost_session = result.outcome == Outcome::cancelled;
    if (has_lost_session) session_.await_end();
    const uint64_t oom_kills_before = evidence_.cgroup.oom_kills.value_or(0);
    result.evidence = evidence_ = session_.observe();
    if (has_lost_session) {
      const Refusal cause = session_ended(session_.id(), token(session_.facts().end.value_or(SessionEnd::failed)));
      result.error = {cause.code(), cause.what()};
    } else if (killed_for_ && result.signal) {
      result.outcome = *killed_for_;
      if (killed_for_ == Outcome::timeout) result.exit_code = 124;
    } else if (result.exit_code == 128 + SIGKILL && evidence_.cgroup.oom_kills > oom_kills_before) {
      result.outcome = Outcome::oom;
    }
    return result;
  }

  void observe_use(Evidence& evidence) const override { evidence = session_.observe(); }

  SandboxSession& session_;
  std::string id_;
  Evidence evidence_;
  std::unique_ptr<Process> process_;
  Deadline timeout_at_;
  Deadline cancel_at_ = no_deadline;
  Fd alarm_ = make_timer();
  EventSet attention_;
  std::optional<Outcome> killed_for_;
  std::optional<RunResult> result_;
};

}  // namespace

std::unique_ptr<Sandbox> launch_in(SandboxSession& session, const RunSpec& spec) {
  return std::make_unique<SessionRun>(session, spec);
}

}  // namespace postern
