#include "runner/spec/launcher.hpp"

#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {

namespace {

std::vector<std::string> lack_of_confinement(const std::string& name, const Confinement& confinement) {
  const std::string failure = confinement.failure();
  if (failure.empty()) return {};
  return {name + "_unconfined: the " + name + " has " + failure};
}

}  // namespace

std::optional<RunResult> Sandbox::wait(Deadline deadline) {
  std::unique_lock lock{result_mutex_};
  while (!result_ && !has_ended()) {
    lock.unlock();
    if (!wait_readable(attention_fd(), deadline)) return std::nullopt;
    lock.lock();
  }
  if (!result_) result_ = finish();
  return result_;
}

Evidence Sandbox::observe() {
  const std::lock_guard lock{result_mutex_};
  Evidence now = evidence();
  if (!result_) observe_use(now);
  return now;
}

std::unique_ptr<Sandbox> Launcher::launch(const RunSpec& spec) {
  validate(spec);
  return refusing_as(unavailable_code(spec.sandbox.network), [&] { return build(spec); });
}

void throw_if_cancelled(const RunSpec& spec) {
  sigset_t pending;
  ::sigpending(&pending);
  bool is_cancelled = is_any_readable(spec.stops);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT}) is_cancelled |= sigismember(&pending, signal) == 1;
  if (is_cancelled) throw Refusal(ErrorCode::cancelled, "the run was cancelled before it started");
}

void refuse_learning_in(Profile profile, const RunSpec& spec) {
  if (profile == Profile::production && spec.learning_allows_public_hosts)
    throw Refusal(ErrorCode::bad_request, "--learn is for the dev profile only");
}

void refuse_degraded_in(Profile profile, const std::vector<std::string>& lacking, std::string_view advice) {
  if (profile == Profile::production && !lacking.empty())
    throw Refusal(ErrorCode::production_unavailable, join(lacking, "; ").append(advice));
}

void refuse_unconfined_in(Profile profile, const std::string& name, const Confinement& confinement) {
  refuse_degraded_in(profile, lack_of_confinement(name, confinement));
}

void note_helper(Evidence& evidence, const std::string& name, const Confinement& confinement) {
  refuse_unconfined_in(evidence.profile, name, confinement);
  evidence.helpers[name] = confinement;
  for (std::string& reason : lack_of_confinement(name, confinement))
    evidence.degraded_reasons.push_back(std::move(reason));
}

}  // namespace postern
