#include "proxy/engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/process.hpp"
#include "proxy/own_addresses.hpp"
#include "proxy/serve.hpp"
#include "proxy/session.hpp"

namespace postern {

using namespace std::chrono_literals;

Engine::Engine(const ProxySettings& settings, Lists lists, AuditFile audit, MessageLog& messages)
    : settings_(settings),
      messages_(messages),
      descriptors_(share_descriptors(raise_descriptor_limit())),
      admission_(std::min(settings.limits.connections, descriptors_.connections),
                 settings.limits.client_connections),
      turned_away_(descriptors_.turned_away, descriptors_.turned_away),
      access_(settings, std::move(lists)),
      resolver_(loop_, settings.dns_servers),
      pool_(descriptors_.pooled) {
  if (audit.file) {
    audit_.emplace(
        std::move(audit.file),
        LogWriter::Options{audit.path,
                           [format = settings.audit_format](uint64_t lost) { return format_gap(lost, format); },
                           [&messages](const std::string& problem) { messages.say("audit log: " + problem); }});
  }
  Descriptor watch = adopt(loop_, watch_address_changes());  // First, so that no change falls in between.
  access_.set_own_addresses(own_addresses());
  start_task(loop_, follow_own_addresses(std::move(watch)), end_loop_on_failure);
  start_task(loop_, sweep(), end_loop_on_failure);
}

void Engine::run(Task<void> main) {
  start_task(loop_, std::move(main), [this](const std::exception_ptr& failure) {
    end_loop_on_failure(failure);
    loop_.stop();
  });
  loop_.run();
}

void Engine::accept(Fd socket, Caller caller) {
  ++metrics_.connections_accepted;
  std::variant<Admission::Place, Reason> entry = Reason::client_not_allowed;
  if (access_.serves(caller.address)) entry = admission_.enter(caller.address);
  const Reason refusal = std::holds_alternative<Reason>(entry) ? std::get<Reason>(entry) : Reason::listed;
  if (refusal != Reason::listed) entry = turned_away_.enter(caller.address);

  const auto session = std::make_shared<Session>(*this, std::move(socket), std::move(caller));
  if (std::holds_alternative<Reason>(entry)) return session->turn_away_at_once(refusal);
  session->hold(std::get<Admission::Place>(std::move(entry)));
  const auto listed = sessions_.insert(sessions_.end(), session);
  start_task(loop_, serve(session, refusal), [this, listed](const std::exception_ptr& failure) {
    if (failure) (*listed)->fail(failure);
    sessions_.erase(listed);
    session_ended_.notify();
  });
}

void Engine::set_lists(Lists lists) {
  access_.set_lists(std::move(lists));
  recheck_sessions();
}

void Engine::recheck_sessions() {
  ++policy_version_;
  pool_.clear();
  for (const auto& session : sessions_) session->recheck();
}

Task<void> Engine::wait_until_none(Filter filter, Deadline deadline) {
  const auto matches = [&](const std::shared_ptr<Session>& session) { return filter(*session); };
  while (std::ranges::any_of(sessions_, matches) && Clock::now() < deadline) {
    co_await session_ended_.wait(std::min(deadline, Clock::now() + 5ms));
  }
}

Task<void> Engine::stop_all(Filter filter, Reason reason) {
  for (const auto& session : sessions_) {
    if (filter(*session)) session->abandon(reason);
  }
  co_await wait_until_none(std::move(filter), no_deadline);
  pool_.clear();
}

Task<void> Engine::drain() {
  draining_ = true;
  for (const auto& session : sessions_) session->hurry_if_idle();
  const Filter all = [](const Session&) { return true; };
  co_await wait_until_none(all, Clock::now() + settings_.limits.drain_time);
  co_await stop_all(all, Reason::shutting_down);
}

Task<void> Engine::sweep() {
  Wakeup pause{loop_};
  for (uint64_t round = 0;; ++round) {
    co_await pause.wait(Clock::now() + sweep_interval);
    const Deadline now = Clock::now();
    const WallTime wall_time = std::chrono::system_clock::now();
    for (const auto& session : sessions_) session->check_time(now, wall_time);
    if (round % 5 == 0) pool_.prune(now);
    if (round % 300 == 0) access_.forget_old_budgets(wall_time);
  }
}

Task<void> Engine::follow_own_addresses(Descriptor watch) {
  Wakeup pause{loop_};
  for (bool stale = false;;) {
    if (stale) {
      co_await pause.wait(Clock::now() + sweep_interval);
    } else {
      co_await until_ready(watch, Descriptor::wait_read);
    }
    drain_address_changes(watch.native_handle());
    try {
      access_.set_own_addresses(own_addresses());
      recheck_sessions();
      stale = false;
    } catch (const Error& error) {
      if (!std::exchange(stale, true)) messages_.say(error.what());
    }
  }
}

void Engine::write_audit(const AuditRecord& record) {
  if (!audit_) return;
  const std::string line = format_record(record, settings_.audit_format);
  if (!line.empty()) audit_->write(line);
}

void Engine::reopen_audit() {
  if (audit_) audit_->reopen();
}

Metrics Engine::snapshot() const {
  Metrics metrics = metrics_;
  const Lists& lists = access_.lists();
  metrics.connections = admission_.open();
  metrics.connection_limit = admission_.limit();
  metrics.dns_lookups = resolver_.lookups_made();
  metrics.rules = lists.shared ? lists.shared->size() : 0;
  metrics.grant_files = lists.by_client.size();
  for (const auto& grant : lists.by_client) metrics.broken_grant_files += grant.second ? 0U : 1U;
  metrics.audit_records_lost = audit_ ? audit_->lost() : 0;
  metrics.audit_failing = audit_ && audit_->is_failing();
  metrics.ready = !draining_ && lists.shared;
  return metrics;
}

void Engine::report(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    messages_.say(std::string("a connection failed: ") + error.what());
  }
}

}  // namespace postern
