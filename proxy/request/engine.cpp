#include "proxy/request/engine.hpp"

#include <algorithm>

#include <sys/socket.h>

#include "base/failure_text.hpp"
#include "proxy/request/request.hpp"

namespace postern {

namespace {

using namespace std::chrono_literals;

Awaitable<void> refuse(std::shared_ptr<Session> session, std::string reply) {
  session->expire_in(linger_timeout, Reason::request_timeout);
  co_await session->client().write(reply);
  co_await close_gently(*session);
}

// For when there is no room even to wait for the client.
void refuse_without_waiting(Session& session, const std::string& reply) {
  const int socket = session.client().socket().native_handle();
  ::send(socket, reply.data(), reply.size(), MSG_NOSIGNAL);
  ::recv(socket, nullptr, session.limits().head_bytes,
         MSG_TRUNC);  // Unread input would turn the close into a reset.
}

}  // namespace

Engine::Engine(SharedState& shared, Access access)
    : shared_(shared),
      access_(std::move(access)),
      pipes_(shared.descriptors.pipes),
      pool_(shared.descriptors.pooled) {
  start_coroutine(executor(), sweep());
}

void Engine::accept(Fd socket, Caller caller, const Ingress& ingress) {
  const size_t before = sessions_.size();
  try {
    admit(std::move(socket), std::move(caller), ingress);
  } catch (const std::exception&) {
    report(std::current_exception());
    sessions_.resize(before);
  }
  if (sessions_.size() == before) --load_;
}

void Engine::admit(Fd socket, Caller caller, const Ingress& ingress) {
  std::variant<Admission::Slot, Reason> entry = Reason::client_not_allowed;
  if (access_.serves(caller.address)) entry = shared_.admission.enter(caller.address);
  std::optional<Reason> refusal;
  if (std::holds_alternative<Reason>(entry)) {
    refusal = std::get<Reason>(entry);
    entry = shared_.refused.enter(caller.address);
  }

  const auto session = std::make_shared<Session>(*this, std::move(socket), std::move(caller));
  if (refusal) session->record_refusal(*refusal);
  const std::string reply = refusal ? ingress.refusal(*refusal) : "";
  if (refusal && reply.empty()) return session->client().reset();
  if (std::holds_alternative<Reason>(entry)) return refuse_without_waiting(*session, reply);
  session->hold(std::get<Admission::Slot>(std::move(entry)));
  Awaitable<void> task = refusal ? refuse(session, reply) : ingress.serve(session);
  const auto listed = sessions_.insert(sessions_.end(), session);
  start_coroutine(executor(), std::move(task), [this, listed](const std::exception_ptr& failure) {
    if (failure) (*listed)->fail(failure);
    sessions_.erase(listed);
    --load_;
  });
}

Engine::InnerSession Engine::add_inner_session(const std::shared_ptr<Session>& outer) {
  const auto inner = sessions_.insert(sessions_.end(), std::make_shared<Session>(outer));
  outer->note_inner_begun();
  return inner;
}

void Engine::remove_inner_session(InnerSession inner) {
  (*inner)->inspected().outer->note_inner_ended();
  sessions_.erase(inner);
}

void Engine::recheck_sessions() {
  ++policy_version_;
  pool_.clear();
  for (const auto& session : sessions_) session->recheck();
}

Awaitable<void> Engine::wait_until_none(Filter filter, Deadline deadline) {
  const auto matches = [&](const std::shared_ptr<Session>& session) { return filter(*session); };
  // One that has been stopped ends within a few turns.
  for (int turns = 0; std::ranges::any_of(sessions_, matches) && Clock::now() < deadline; ++turns) {
    Awaitable<void> pause = turns < 8 ? yield() : sleep_until(std::min(deadline, Clock::now() + 2ms));
    co_await std::move(pause);
  }
}

Awaitable<void> Engine::stop_all(Filter filter, Reason reason) {
  for (const auto& session : sessions_) {
    if (filter(*session)) session->abandon(reason);
  }
  co_await wait_until_none(std::move(filter), no_deadline);
  pool_.clear();
}

Awaitable<void> Engine::drain() {
  draining_ = true;
  for (const auto& session : sessions_) session->shorten_idle_timeout();
  const Filter all = [](const Session&) { return true; };
  co_await wait_until_none(all, Clock::now() + settings().limits.drain_time);
  co_await stop_all(all, Reason::shutting_down);
}

Awaitable<void> Engine::sweep() {
  for (uint64_t round = 0;; ++round) {
    co_await sleep_until(Clock::now() + sweep_interval);
    const Deadline now = Clock::now();
    const WallTime wall_time = std::chrono::system_clock::now();
    for (const auto& session : sessions_) session->check_time(now, wall_time);
    if (round % 5 == 0) pool_.prune(now);
    pipes_.prune(now);
  }
}

void Engine::write_audit(const AuditRecord& record, const Caller& caller) {
  if (!shared_.audit) return;
  line_.clear();
  append_record(line_, record, settings().audit_format);
  if (!line_.empty()) shared_.audit->write(line_, caller.link ? caller.link->audit_tally : nullptr);
}

void Engine::report(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    shared_.messages.say(std::string("a connection failed: ") + failure_text(error));
  }
}

}  // namespace postern
