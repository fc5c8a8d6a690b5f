#include "proxy/request/session.hpp"

#include <algorithm>
#include <ctime>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "proxy/request/server_name.hpp"

namespace postern {
namespace {

// The verdict on a request that was allowed, under a policy that has changed since.
Verdict judge_again(const Policy& policy, AuditRecord& record, const RequestSummary* request) {
  const Decision decision = policy.decide(*record.target, request);
  if (!decision.admitted) return decision.verdict;
  // What is already being relayed unread can no longer be judged.
  if (decision.needs_inspection && !record.is_inspected) return {Reason::request_not_listed};
  if (record.address) {
    const VettedAnswers vetted = policy.vet(*decision.admitted, {&*record.address, 1}, request);
    if (vetted.usable.empty()) return vetted.refusal;
  }
  if (!record.server_name) return decision.verdict;
  record.hello_refusal = refusal_of_other_name(policy, {*record.server_name, record.target->port});
  return record.hello_refusal ? Verdict{Reason::sni_mismatch} : decision.verdict;
}

}  // namespace

Session::Session(Engine& engine, Fd socket, Caller caller)
    : StreamPair(engine.executor()), engine_(engine), caller_(std::move(caller)) {
  client().attach(make_socket(engine.executor(), std::move(socket)));
  client().expect_input();
}

Session::Session(const std::shared_ptr<Session>& outer)
    : StreamPair(outer->engine_.executor()), engine_(outer->engine_), caller_(outer->caller_) {
  inspected().outer = outer;
  begin_request();
  record_->is_inspected = true;
  caller_.grant = outer->caller_.grant;  // It names the run of a request that is refused before it is decided.
}

Inspected& Session::inspected() {
  if (!inspected_) inspected_ = std::make_unique<Inspected>();
  return *inspected_;
}

void Session::note_inner_begun() {
  ++inspected().inner_sessions;
  record_.reset();
  known_verdicts_.clear();
  allowed_ = false;
  deadline_ = no_deadline;
}

void Session::note_inner_ended() {
  if (--inspected().inner_sessions > 0) return;
  expire_in(limits().keep_alive_time, Reason::request_timeout);
  if (engine_.is_draining()) shorten_idle_timeout();
}

bool Session::client_has_hung_up() {
  return (inspected_ && inspected_->outer ? inspected_->outer->client() : client()).has_hung_up();
}

Policy Session::policy() const {
  Policy policy = engine_.access().policy_for(caller_);
  policy.known = known_verdicts_;
  return policy;
}

std::vector<KnownVerdict> Session::missing_verdicts(const Target& target) const {
  std::vector<KnownVerdict> missing;
  if (target.host.address()) return missing;  // Patterns are tried on names only.
  for (const auto& list : engine_.access().slow_lists_for(caller_)) {
    const auto answers = [&](const KnownVerdict& known) { return known.list == list && known.target == target; };
    if (std::ranges::none_of(known_verdicts_, answers)) missing.push_back({list, target, {}});
  }
  return missing;
}

bool Session::prepare_verdict(const Target& target) {
  const bool has_unread_grant = caller_.grant && !caller_.grant->is_read();
  std::vector<KnownVerdict> missing = missing_verdicts(target);
  if (missing.empty() && !has_unread_grant) return true;
  start_slow_job(std::move(missing));
  return false;
}

// One at a time. Whoever wanted another asks again when this one ends.
void Session::start_slow_job(std::vector<KnownVerdict> wanted) {
  if (slow_job_deadline_ != no_deadline) return;
  slow_job_deadline_ = Clock::now() + limits().connect_time;
  const auto take = [session = weak_from_this()](const std::vector<KnownVerdict>& verdicts) {
    const auto self = std::static_pointer_cast<Session>(session.lock());
    if (!self) return;
    self->slow_job_deadline_ = no_deadline;
    self->known_verdicts_.insert(self->known_verdicts_.end(), verdicts.begin(), verdicts.end());
    self->changed().notify();
    self->recheck();
  };
  auto job = [session = weak_from_this(), executor = engine_.executor(), grant = caller_.grant,
              verdicts = std::move(wanted), take]() mutable {
    if (session.expired()) return;
    if (grant) grant->rules.wait();
    for (KnownVerdict& each : verdicts) each.verdict = each.list->match(each.target);
    post(executor, [take, verdicts] { take(verdicts); });
  };
  try {
    engine_.slow_jobs().add(caller_.account(), std::move(job));
  } catch (const std::exception&) {
    slow_job_deadline_ = Clock::now();
  }
}

void Session::begin_request() {
  record_.emplace();
  record_->time = std::chrono::system_clock::now();
  record_->client = caller_.address;
  began_ = Clock::now();
  allowed_ = reached_ = announced_ = probes_upstream_ = false;
  caller_.grant = nullptr;
}

bool Session::ask(Reason refusal) {
  if (!record_->target || !engine_.access().may_ask(caller_, *record_->target, refusal)) return false;
  Questions::Subject subject{*record_->target};
  if (refusal == Reason::request_not_listed)
    subject = {*record_->target, inspected_->request, inspected_->request_rule};
  // The answer about one ref of a push may leave another to ask about.
  if (!question_ || subject.request) question_ = caller_.link->questions->join(subject, Clock::now());
  if (question_) expire_in(*question_ - Clock::now(), refusal);
  return question_ != nullptr;
}

void Session::set_allowed() {
  allowed_ = true;
  question_.reset();
}

void Session::set_reached() {
  if (!std::exchange(reached_, true)) tell_watchers(Reason::listed);
}

void Session::tell_watchers(Reason reason) {
  if (caller_.link && caller_.link->recent && record_->target)
    caller_.link->recent->add(record_->method, *record_->target, reason);
}

void Session::write_record(bool still_open) {
  record_->run = caller_.run();
  record_->still_open = still_open;
  record_->duration = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - began_);
  engine_.write_audit(*record_, caller_);
}

void Session::count_traffic(Reason reason) {
  if (!caller_.link || !record_->target) return;
  const auto count = [&](const Target& target) {
    const bool has_rule =
        summary() != nullptr && (reason == Reason::listed || reason == Reason::request_not_listed);
    caller_.link->traffic.count({target, reason, 1,
                                 reason == Reason::sni_mismatch ? record_->hello_refusal : std::nullopt,
                                 record_->is_inspected, has_rule ? inspected_->request_rule : ""});
  };
  if (record_->server_name) count({*record_->server_name, record_->target->port});
  if (!record_->server_name || reason != Reason::sni_mismatch) count(*record_->target);
}

void Session::end_request(Reason outcome) {
  reached_ &= outcome != Reason::origin_not_trusted;
  // What failed before any decision must not be logged as allowed.
  if (!allowed_ && !is_refusal(outcome)) outcome = question_ ? on_deadline_ : Reason::bad_request;
  question_.reset();
  if (!reached_ || is_refusal(outcome)) tell_watchers(outcome);
  // What was cut short had been allowed until then, and bytes have passed.
  const bool has_passed = reached_ && (!is_refusal(outcome) || record_->bytes_up + record_->bytes_down > 0);
  if (has_passed && is_refusal(outcome) && !announced_) write_record(true);
  record_->outcome = outcome;
  write_record(false);
  engine_.counters().requests.at(static_cast<size_t>(outcome)).add(1);
  if (has_passed) count_traffic(Reason::listed);
  if (!has_passed || is_refusal(outcome)) count_traffic(outcome);
  record_.reset();
  known_verdicts_.clear();
  allowed_ = false;
}

std::string Session::pool_owner() const {
  const Address::Bytes& client = caller_.address.bytes();
  const Target& target = *record_->target;
  std::string owner;
  append_all(owner, std::string_view{reinterpret_cast<const char*>(client.data()), client.size()}, caller_.run(),
             " ", private_mark_, " ", target.host.text(), " ", bytes_of_16(target.port));
  return owner;
}

void Session::keep_upstreams_private() {
  if (private_mark_.empty()) private_mark_ = random_id();
}

void Session::expire_in(Clock::duration time, Reason reason) {
  // It is set several times for each request, and the coarse clock costs a fifth as much. That is behind by at most
  // a tick.
  constexpr std::chrono::milliseconds longest_tick{10};
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  deadline_ =
      Deadline{std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec} + longest_tick} + time;
  on_deadline_ = reason;
}

bool Session::account(Flow flow, size_t bytes) {
  if (!engine_.access().spend(caller_, flow, bytes)) stop(Reason::over_budget);
  if (stopped_) return false;
  (flow == Flow::up ? record_->bytes_up : record_->bytes_down) += bytes;
  (flow == Flow::up ? engine_.counters().bytes_up : engine_.counters().bytes_down).add(bytes);
  if (on_deadline_ == Reason::idle_timeout) expire_in(limits().idle_time, Reason::idle_timeout);
  return true;
}

Awaitable<bool> Session::check_opening() {
  return is_host_port_ ? StreamPair::check_opening() : check_server_name(*this);
}

void Session::note_failure(const std::exception_ptr& failure) {
  engine_.report(failure);
  stop(Reason::overloaded);
}

void Session::cut(Side blamed) { stop(blamed == Side::client ? Reason::client_closed : Reason::upstream_closed); }

bool Session::has_unread_input() const {
  if (question_) return false;
  if (inspected_ && inspected_->outer) return record_ && record_->bytes_up == 0;
  if (!allowed_ && slow_job_deadline_ != no_deadline) return true;
  return is_sending() ||
         (!allowed_ && ((!record_ && !client().buffered().empty()) || client().has_input_in_kernel()));
}

void Session::stop(Reason reason) {
  if (!stopped_) stopped_ = reason;
  StreamPair::cut(Side::client);
  if (!inspected_) return;
  if (const auto stream = inspected_->client.lock()) stream->interrupt();
  if (const auto stream = inspected_->origin.lock()) stream->interrupt();
  if (const auto stream = inspected_->connecting.lock()) stream->interrupt();
}

void Session::resume_client() {
  if (!abandoned_) client().resume();
}

void Session::abandon(Reason reason) {
  abandoned_ = true;
  stop(reason);
}

void Session::fail(const std::exception_ptr& failure) {
  engine_.report(failure);
  abandon(Reason::overloaded);
  if (record_) end_request(Reason::overloaded);
  client().reset();
  upstream().reset();
}

void Session::record_refusal(Reason reason) {
  begin_request();
  record_->status = describe(reason).status;
  end_request(reason);
}

void Session::check_time(Deadline now, WallTime wall_time) {
  if (now >= deadline_) stop(on_deadline_);
  if (now >= slow_job_deadline_ && record_ && !stopped_) stop(Reason::overloaded);
  // A late answer must not send a request whose client has given up.
  if (question_ && now - began_ >= half_closed_timeout && client_has_hung_up()) stop(on_deadline_);
  if (!allowed_ || stopped_) return;
  if (const std::optional<Reason> refusal = engine_.access().check_still_valid(caller_, wall_time)) stop(*refusal);
  if (record_->is_inspected && record_->is_tunnel) return;  // Its record may yet give way to its requests'.
  if (now - began_ >= long_request && !std::exchange(announced_, true)) write_record(true);
  // A connection needs keep-alive probes only once it has lasted a while.
  if (now - began_ >= long_request && reached_ && upstream().is_open() && !std::exchange(probes_upstream_, true))
    send_keep_alive_probes(upstream().socket().native_handle());

  // Nobody reads from a plain request's client while the origin is silent. One that has closed its side may
  // be waiting still, so it gets a while.
  const bool is_silent =
      on_deadline_ == Reason::idle_timeout && now >= deadline_ - limits().idle_time + half_closed_timeout;
  if (is_silent && !record_->is_tunnel && record_->status != 101 && client_has_hung_up())
    stop(Reason::client_closed);
}

void Session::recheck() {
  if (question_) changed().notify();
  if (!allowed_ || stopped_ || is_host_port_) return;
  const auto in_force = engine_.access().slow_lists_for(caller_);
  std::erase_if(known_verdicts_,
                [&](const KnownVerdict& known) { return std::ranges::count(in_force, known.list) == 0; });
  std::vector<KnownVerdict> missing = missing_verdicts(*record_->target);
  if (record_->server_name)
    std::ranges::move(missing_verdicts({*record_->server_name, record_->target->port}),
                      std::back_inserter(missing));

  // All else is applied now. A slow list that is new has its say when its job ends, which calls this again.
  std::vector<KnownVerdict> provisional = known_verdicts_;
  for (const KnownVerdict& each : missing) provisional.push_back({each.list, each.target, {Reason::listed}});
  Policy now = policy();
  now.known = provisional;
  const Verdict verdict = judge_again(now, *record_, summary());
  if (verdict.allowed()) {
    if (!missing.empty()) start_slow_job(std::move(missing));
    return;
  }
  record_->rule = verdict.location;
  stop(verdict.reason);
}

void Session::shorten_idle_timeout() {
  // A request may be on its way already, so even an idle connection gets a moment.
  if (!record_ && !(inspected_ && inspected_->inner_sessions > 0))
    deadline_ = std::min(deadline_, Clock::now() + std::chrono::milliseconds{500});
}

}  // namespace postern
