#include "proxy/server/proxy.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/failure_text.hpp"
#include "base/process.hpp"
#include "proxy/server/own_addresses.hpp"

namespace postern {
namespace {

std::unique_ptr<LogWriter> open_audit(AuditFile audit, AuditFormat format, MessageLog& messages) {
  if (!audit.file) return nullptr;
  return std::make_unique<LogWriter>(
      std::move(audit.file),
      LogWriter::Options{audit.path, [format](uint64_t lost) { return format_gap(lost, format); },
                         [&messages](const std::string& problem) { messages.say("audit log: " + problem); }});
}

SharedState make_shared_state(const ProxySettings& settings, AuditFile audit, MessageLog& messages,
                              size_t engines) {
  const DescriptorBudget budget = share_descriptors(raise_descriptor_limit(), engines);
  return {settings,
          messages,
          open_audit(std::move(audit), settings.audit_format, messages),
          budget,
          {std::min(settings.limits.connections, budget.connections), settings.limits.client_connections},
          {budget.refused, budget.refused}};
}

// Each engine takes a few descriptors of its own.
size_t count_engines(const ProxySettings& settings) {
  return std::max<size_t>(std::min<size_t>(raise_descriptor_limit() / 256, settings.threads), 1);
}

Awaitable<void> change_access(Engine& engine, std::function<void(Access&)> change) {
  change(engine.access());
  engine.recheck_sessions();
  co_return;
}

}  // namespace

Proxy::Proxy(const ProxySettings& settings, Lists lists, AuditFile audit, MessageLog& messages)
    : max_engines_(count_engines(settings)),
      shared_(make_shared_state(settings, std::move(audit), messages, max_engines_)),
      first_(shared_, {settings, std::move(lists), shared_.budgets}),
      resolver_(executor(), settings.dns_servers) {
  shared_.resolver = &resolver_;
  // Our addresses matter to the private tier and to our own listeners. A Pod's own proxy has neither, and gVisor
  // would not let it watch them.
  if (const Tiers& tiers = shared_.settings.tiers;
      !tiers.lifted.all || !tiers.own_listeners.empty() || !shared_.settings.parent_resolves_unvetted) {
    Descriptor watch =
        make_descriptor(executor(), watch_address_changes());  // First, so that no change falls in between.
    first_.access().set_own_addresses(own_addresses());
    start_coroutine(executor(), follow_own_addresses(std::move(watch)));
  }
  start_coroutine(executor(), forget_old_budgets());
}

Proxy::~Proxy() {
  shared_.slow_jobs.stop();  // They post to the engines.
  for (const auto& engine : others_) engine->context().stop();
  for (std::thread& thread : threads_) thread.join();
}

void Proxy::run(Awaitable<void> main) { run_until_done(first_.context(), std::move(main)); }

void Proxy::add_engine() {
  auto engine = std::make_unique<Engine>(shared_, first_.access());
  others_.reserve(max_engines_);
  engines_.reserve(max_engines_);
  threads_.emplace_back([this, &its = engine->context()] {
    try {
      its.run();
    } catch (...) {
      post(executor(), [failure = std::current_exception()] { std::rethrow_exception(failure); });
    }
  });
  engines_.push_back(others_.emplace_back(std::move(engine)).get());
}

Engine& Proxy::least_loaded() {
  const auto turns = [](Engine* engine) { return engine->load() / connections_per_turn; };
  Engine* least = *std::ranges::min_element(engines_, {}, turns);
  if (turns(least) == 0 || engines_.size() == max_engines_ || Clock::now() < next_try_) return *least;
  try {
    add_engine();
  } catch (const std::exception& error) {
    next_try_ = Clock::now() + std::chrono::minutes{1};
    shared_.messages.say(std::string("no further thread is started for a minute: ") + failure_text(error));
  }
  return *engines_.back();
}

void Proxy::accept(Fd socket, Caller caller, const Ingress& ingress) {
  ++accepted_;
  Engine& engine = least_loaded();
  if (&engine == &first_) {
    ++engine.load();
    return engine.accept(std::move(socket), std::move(caller), ingress);
  }
  auto handed = std::make_shared<std::pair<Fd, Caller>>(std::move(socket), std::move(caller));
  ++engine.load();
  post(engine.executor(), [&engine, &ingress, handed] {
    engine.accept(std::move(handed->first), std::move(handed->second), ingress);
  });
}

Awaitable<void> Proxy::everywhere(std::function<Awaitable<void>(Engine&)> job) {
  size_t left = others_.size();
  Condition one_has_ended{executor()};
  const OnEnd report = [this, &left, &one_has_ended](const std::exception_ptr& failure) {
    post(executor(), [&left, &one_has_ended, failure] {
      rethrow_if_failed(failure);
      --left;
      one_has_ended.notify();
    });
  };
  for (const auto& other : others_)
    post(other->executor(),
         [&engine = *other, job, report] { start_coroutine(engine.executor(), job(engine), report); });
  co_await job(first_);
  while (left > 0) co_await one_has_ended.wait();
}

Awaitable<void> Proxy::set_lists(Lists lists) {
  return everywhere([lists = std::move(lists)](Engine& engine) {
    return change_access(engine, [lists](Access& access) { access.set_lists(lists); });
  });
}

Awaitable<void> Proxy::stop_all(Engine::Filter filter, Reason reason) {
  return everywhere(
      [filter = std::move(filter), reason](Engine& engine) { return engine.stop_all(filter, reason); });
}

Awaitable<void> Proxy::drain() {
  return everywhere([](Engine& engine) { return engine.drain(); });
}

Awaitable<void> Proxy::follow_own_addresses(Descriptor watch) {
  for (bool stale = false;;) {
    if (stale) {
      co_await sleep_until(Clock::now() + Engine::sweep_interval);
    } else {
      co_await until_ready(watch, Direction::read);
    }
    drain_address_changes(watch.native_handle());
    std::vector<Address> addresses;
    try {
      addresses = own_addresses();
      stale = false;
    } catch (const Error& error) {
      if (!std::exchange(stale, true)) shared_.messages.say(error.what());
      continue;
    }
    Awaitable<void> change = everywhere([addresses](Engine& engine) {
      return change_access(engine, [addresses](Access& access) { access.set_own_addresses(addresses); });
    });
    co_await std::move(change);
  }
}

Awaitable<void> Proxy::forget_old_budgets() {
  for (;;) {
    co_await sleep_until(Clock::now() + std::chrono::minutes{1});
    shared_.budgets.forget_old(std::chrono::system_clock::now());
  }
}

void Proxy::reopen_audit() const {
  if (shared_.audit) shared_.audit->reopen();
}

Metrics Proxy::snapshot() {
  Metrics metrics;
  for (Engine* engine : engines_) metrics.add(engine->counters());
  metrics.connections_accepted = accepted_;
  metrics.connections = shared_.admission.open();
  metrics.connection_limit = shared_.admission.limit();
  metrics.dns_lookups = resolver_.lookups_made();
  metrics.rules = lists().shared ? lists().shared->size() : 0;
  metrics.grant_files = lists().by_client.size();
  for (const auto& grant : lists().by_client) metrics.broken_grant_files += grant.second ? 0U : 1U;
  metrics.audit_records_lost = shared_.audit ? shared_.audit->lost() : 0;
  metrics.audit_failing = shared_.audit && shared_.audit->is_failing();
  metrics.ready = !is_draining() && lists().shared;
  return metrics;
}

}  // namespace postern
