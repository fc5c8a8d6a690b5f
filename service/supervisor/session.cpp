#include "service/supervisor/session.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "base/failure_text.hpp"
#include "runner/inside/protocol/init.hpp"
#include "service/supervisor/plan.hpp"
#include "service/supervisor/run_context.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

// Rules for the whole ceiling are not vetted, since every run is held to the ceiling anyway.
std::vector<std::string> vetted_rules(ProxyProcess& proxy, std::vector<std::string> rules, bool adds_ceiling) {
  proxy.vet(rules);
  if (adds_ceiling) rules.emplace_back("*:*");
  return rules;
}

}  // namespace

SandboxSession::SandboxSession(RunContext& context, const StartSession& request, std::vector<int> stops)
    : context_(context), spec_(plan_session(request, context.settings)) {
  const Job& job = request.description;
  Backend& backend = context_.require_backend(job.network);
  if (job.network == NetworkMode::proxy_only || !job.allow.empty())
    spec_.allow = vetted_rules(*backend.proxy(), job.allow, request.adds_ceiling);
  if (!job.workspace.empty()) workspace_ = context_.workspaces->use(job.workspace, spec_.sandbox.limits);
  spec_.sandbox.workspace = workspace_.path;
  spec_.sandbox.workspace_is_managed = true;
  spec_.stops = std::move(stops);
  context_.notary.begin(spec_);
  sandbox_ = context_.launch(spec_);

  last_used_ = Clock::now();
  oldest_ = last_used_ + *spec_.sandbox.limits.time;
  expires_ = job.limits.time ? last_used_ + *job.limits.time : oldest_;
  const auto now = std::chrono::system_clock::now();
  facts_ = {job.id,
            job.workspace,
            job.label,
            job.warnings,
            spec_.allow,
            spec_.sandbox.limits,
            request.idle_time,
            now,
            now + (expires_ - last_used_),
            sandbox_->evidence()};
}

Deadline SandboxSession::next_deadline() {
  const std::lock_guard lock{mutex_};
  const Deadline idle = facts_.idle_time && facts_.running == 0 ? last_used_ + *facts_.idle_time : no_deadline;
  if (!facts_.end && Clock::now() >= std::min(idle, expires_))
    facts_.end = idle < expires_ ? SessionEnd::idle : SessionEnd::expired;
  if (!facts_.end) return std::min(idle, expires_);
  sandbox_->cancel(Clock::now());
  return no_deadline;
}

void SandboxSession::attend(const std::function<void()>& on_removed) {
  std::optional<RunResult> result;
  try {
    for (int stopping = context_.stopping.get(); !result;) {
      std::array<pollfd, 3> watched{
          {{sandbox_->attention_fd(), POLLIN, 0}, {changed_.get(), POLLIN, 0}, {stopping, POLLIN, 0}}};
      ::poll(watched.data(), watched.size(), poll_timeout(next_deadline()));
      if (watched[0].revents != 0) result = sandbox_->wait(Clock::now());
      if (eventfd_t count = 0; watched[1].revents != 0) ::eventfd_read(changed_.get(), &count);
      if (watched[2].revents == 0) continue;
      end(SessionEnd::supervisor_stopped);
      stopping = -1;
    }
  } catch (const std::exception& error) {
    result.emplace().error = {ErrorCode::supervisor_failed, failure_text(error)};
  }
  conclude(*result);
  on_removed();
  const std::lock_guard lock{mutex_};
  is_gone_ = true;
  gone_.notify_all();
}

std::string SandboxSession::sign(RunResult result) {
  if (!spec_.attestation) return {};
  result.run_id = id();
  if (result.evidence) add_supervisors_evidence(*result.evidence, context_.settings.host, false);
  spec_.attestation->note("endReason", boost::json::value(token(facts().end.value())));
  std::vector<uint16_t> published;
  std::unique_lock lock{mutex_};
  for (const auto& port : ports_) published.push_back(port.first);
  lock.unlock();
  note_previews(*spec_.attestation, published);
  return context_.notary.sign(spec_, result);
}

void SandboxSession::conclude(const RunResult& result) {
  const SessionEnd unasked = result.outcome == Outcome::oom ? SessionEnd::out_of_memory : SessionEnd::failed;
  end(result.outcome == Outcome::timeout ? SessionEnd::expired : unasked);
  const std::unique_lock removal{sandbox_mutex_};
  std::string attestation = sign(result);
  std::unique_lock lock{mutex_};
  std::map<uint16_t, Port> ports = std::exchange(ports_, {});
  facts_.error = result.error;
  facts_.attestation = std::move(attestation);
  if (result.evidence) facts_.evidence = *result.evidence;
  lock.unlock();
  ports.clear();
  sandbox_.reset();
  workspace_ = {};
}

void SandboxSession::end(SessionEnd reason) {
  const std::lock_guard lock{mutex_};
  if (!facts_.end) facts_.end = reason;
  ::eventfd_write(changed_.get(), 1);
}

bool SandboxSession::await_end() {
  std::unique_lock lock{mutex_};
  return gone_.wait_for(lock, 45s, [&] { return is_gone_; });
}

// It looks first, so that no stream of callers can keep the sandbox from being removed.
std::shared_lock<std::shared_mutex> SandboxSession::lock_sandbox() {
  const auto require_running = [this] {
    const std::lock_guard lock{mutex_};
    if (facts_.end) throw session_ended(id(), token(*facts_.end));
  };
  require_running();
  std::shared_lock lock{sandbox_mutex_};
  require_running();
  return lock;
}

void SandboxSession::change(const ChangeSession& request) {
  const std::lock_guard one_at_a_time{changing_};
  const auto sandbox_lock = lock_sandbox();
  std::chrono::milliseconds lifetime{};
  if (request.lifetime) lifetime = *plan_limits({.time = request.lifetime}, context_.settings.ceilings).time;
  std::vector<std::string> rules;
  if (request.allow) {
    if (spec_.sandbox.network == NetworkMode::off)
      throw Refusal(ErrorCode::bad_request, "allow: the session was started with its network off");
    if (runtime_of(context_.settings.host) == RuntimeKind::kubernetes)
      throw Refusal(ErrorCode::unsupported, "allow: a Pod's rules are signed at its start, and cannot change");
    ProxyProcess& proxy = *context_.backend->proxy();
    rules = vetted_rules(proxy, *request.allow, request.adds_ceiling);
    if (!facts().evidence.network.inspectable.contains(proxy.inspection_scope(rules))) {
      throw Refusal(ErrorCode::bad_request,
                    "allow: a rule needs TLS to be decrypted, and a session can do that only for the hosts that "
                    "needed it at its start");
    }
    sandbox_->add_routes(proxy.routes_for(rules));
    Attestation::Confirm confirm;
    if (spec_.attestation)
      confirm = spec_.attestation->begin_change(describe_change("patch", facts().allow, rules));
    proxy.change_rules(id(), rules);
    if (confirm) confirm();
  }
  const std::lock_guard lock{mutex_};
  last_used_ = Clock::now();
  if (request.allow) facts_.allow = std::move(rules);
  if (request.idle_time) facts_.idle_time = request.idle_time;
  if (request.lifetime && !(request.only_extends && last_used_ + lifetime < expires_)) {
    expires_ = std::min(last_used_ + lifetime, oldest_);
    facts_.expires = std::chrono::system_clock::now() + (expires_ - last_used_);
  }
  ::eventfd_write(changed_.get(), 1);
}

std::string SandboxSession::publish(uint16_t port) {
  const auto sandbox_lock = lock_sandbox();
  const std::lock_guard lock{mutex_};
  if (port == 0 || (facts_.evidence.container && port == init::container_proxy_port))
    throw Refusal(ErrorCode::bad_request, fmt::format("port: {} is Postern's own", port));
  last_used_ = Clock::now();
  if (const auto known = ports_.find(port); known != ports_.end()) return known->second.name;
  if (ports_.size() == max_ports)
    throw Refusal(ErrorCode::bad_request, fmt::format("port: the session has {} previews already", max_ports));
  const auto service = std::make_shared<Service>(*sandbox_, ServiceSpec{port});
  ports_[port] = {service->name(), context_.services.publish(service)};
  return service->name();
}

std::shared_ptr<void> SandboxSession::count_run() {
  const auto sandbox_lock = lock_sandbox();
  const std::lock_guard lock{mutex_};
  ++facts_.running;
  ++facts_.started;
  return {nullptr, [this](void* /*nothing*/) {
            const std::lock_guard again{mutex_};
            last_used_ = Clock::now();
            if (--facts_.running == 0) ::eventfd_write(changed_.get(), 1);
          }};
}

void SandboxSession::attest_run(const RunSpec& run) const {
  if (!spec_.attestation) return;
  spec_.attestation->note_command(run.process, run.attestation ? run.id : "");
  if (run.attestation) run.attestation->note_session(*spec_.attestation);
}

std::unique_ptr<Process> SandboxSession::start_process(ProcessSpec process) {
  process.environment.insert(spec_.process.environment.begin(), spec_.process.environment.end());
  const auto sandbox_lock = lock_sandbox();
  return sandbox_->start_process(process);
}

Fd SandboxSession::connect(uint16_t port) {
  const auto sandbox_lock = lock_sandbox();
  return sandbox_->connect(port);
}

SessionFacts SandboxSession::facts() {
  const std::lock_guard lock{mutex_};
  return facts_;
}

Evidence SandboxSession::observe() {
  try {
    const auto sandbox_lock = lock_sandbox();
    Evidence now = sandbox_->observe();
    const std::lock_guard lock{mutex_};
    return facts_.evidence = std::move(now);
  } catch (const Refusal&) {
    await_end();
    return facts().evidence;
  }
}

}  // namespace postern
