#include "runner/sandbox/progress.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/spec/launcher.hpp"

namespace postern {

void Progress::start(const std::string& program) {
  program_ = program;
  started_ = Clock::now();
}

void Progress::start(const RunSpec& spec) {
  start(spec.is_session ? "" : spec.process.command.at(0));
  network_ = spec.sandbox.network;
  result_.run_id = spec.id;
  if (spec.sandbox.limits.time) timeout_at_ = started_ + *spec.sandbox.limits.time;
  set_alarm();
}

void Progress::cancel(Deadline when) {
  cancel_at_ = std::min(cancel_at_, when);
  set_alarm();
}

void Progress::set_alarm() { set_timer(alarm_, std::min(timeout_at_, cancel_at_)); }

bool Progress::must_be_killed(bool has_lost_protection) {
  if (killed_for_ || wait_status_) return killed_for_.has_value();
  if (is_cancelled() || has_lost_protection) killed_for_ = Outcome::cancelled;
  if (Clock::now() >= timeout_at_) killed_for_ = Outcome::timeout;
  return killed_for_.has_value();
}

void Progress::take_exit(const init::Exit& exit) {
  timeout_at_ = no_deadline;
  set_alarm();
  if (const auto* ended = std::get_if<init::Ended>(&exit.cause)) wait_status_ = ended->wait_status;
  if (std::holds_alternative<init::TimedOut>(exit.cause)) killed_for_ = Outcome::timeout;
  if (const auto* failed = std::get_if<Failed>(&exit.cause))
    fail(unavailable_code(network_), printable(failed->message));
  const auto* unstartable = std::get_if<init::Unstartable>(&exit.cause);
  if (unstartable == nullptr) return;
  const int error = unstartable->error;
  result_.error = {error == ENOENT ? ErrorCode::command_not_found : ErrorCode::command_not_executable,
                   SystemError("run " + quote(program_), error).what()};
  result_.exit_code = error == ENOENT ? 127 : 126;
}

void Progress::stop_clock() {
  result_.duration = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - started_);
}

void Progress::settle(bool ran_out_of_memory) {
  if (result_.error) return;
  // Without a report, init was killed, and the workload with it.
  const int status = wait_status_.value_or(W_EXITCODE(0, SIGKILL));
  if (WIFSIGNALED(status)) result_.signal = WTERMSIG(status);
  result_.exit_code = result_.signal ? 128 + *result_.signal : WEXITSTATUS(status);
  result_.outcome = result_.signal ? Outcome::signaled : Outcome::exited;
  if (killed_for_) {
    result_.outcome = *killed_for_;
  } else if (result_.exit_code == 128 + SIGKILL && ran_out_of_memory) {
    result_.outcome = Outcome::oom;  // Also when a shell passes on the fate of its child.
  } else if (result_.signal && cancel_at_ != no_deadline) {
    result_.outcome = Outcome::cancelled;
  }
  if (result_.outcome == Outcome::timeout) result_.exit_code = 124;
}

void Progress::fail(ErrorCode code, const std::string& message) {
  result_.error = {code, message};
  result_.exit_code = 125;
}

void Progress::note_guards(GuardReport report, const Guarding& guarding) {
  if (!report.loss.empty()) fail(ErrorCode::guard_lost, report.loss);
  if (const std::string disarmed = disable_planted_repositories(guarding); !disarmed.empty())
    fail(ErrorCode::repository_planted, disarmed);
  for (const Repository& repository : guarding.repositories) {
    if (std::string note = repository.describe_leftovers(); !note.empty()) report.notes.insert(std::move(note));
  }
  for (const std::string& note : report.notes) {
    if (result_.notes.size() < GuardReport::max_notes) result_.notes.push_back(note);
  }
}

}  // namespace postern
