#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>

#include "net/io/admission.hpp"
#include "net/io/async.hpp"
#include "net/io/pipes.hpp"
#include "net/io/slow_jobs.hpp"
#include "net/log/log_writer.hpp"
#include "proxy/dns/resolver.hpp"
#include "proxy/messages/http2_connection.hpp"
#include "proxy/policy/access.hpp"
#include "proxy/records/audit.hpp"
#include "proxy/records/metrics.hpp"
#include "proxy/request/descriptor_budget.hpp"
#include "proxy/request/ingress.hpp"
#include "proxy/request/pool.hpp"

namespace postern {

class Session;

// What all engines share. Any thread may call each part.
struct SharedState {
  const ProxySettings& settings;
  MessageLog& messages;
  std::unique_ptr<LogWriter> audit;  // Null for no log.
  DescriptorBudget descriptors;
  Admission admission;
  Admission refused;  // Connections over a limit, while they are told so.
  // These take far more memory than a tunnel: inspected connections, and HTTP/2 streams and pushes on them.
  Admission inspected{16384, 2048};
  Admission wide_windows{16 * Http2Connection::max_wide_windows, Http2Connection::max_wide_windows};
  Budgets budgets{};
  SlowJobs slow_jobs{};
  Resolver* resolver = nullptr;
};

// An io_context, and the connections on it. Everything here belongs to the thread that runs it.
class Engine {
 public:
  // How often deadlines are looked at. One sweep serves all connections, so none needs a timer.
  static constexpr std::chrono::milliseconds sweep_interval{200};

  Engine(SharedState& shared, Access access);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Connections that have been promised to it and have not ended. Any thread may use this.
  std::atomic<size_t>& load() { return load_; }

  // Takes over such a connection.
  void accept(Fd socket, Caller caller, const Ingress& ingress);

  // A session for one request on the inspected connection of `outer`. It has begun that request.
  using InnerSession = std::list<std::shared_ptr<Session>>::const_iterator;
  InnerSession add_inner_session(const std::shared_ptr<Session>& outer);
  void remove_inner_session(InnerSession inner);

  // Call it after a change to access(). It closes what that forbids.
  void recheck_sessions();
  uint64_t policy_version() const { return policy_version_; }

  using Filter = std::function<bool(const Session&)>;
  Awaitable<void> wait_until_none(Filter filter, Deadline deadline);
  // Returns once they have ended and are in the audit log.
  Awaitable<void> stop_all(Filter filter, Reason reason);

  // Lets requests that have begun finish, for up to the drain time, and takes no further ones.
  Awaitable<void> drain();
  bool is_draining() const { return draining_; }

  void write_audit(const AuditRecord& record, const Caller& caller);
  void report(const std::exception_ptr& failure);

  const ProxySettings& settings() const { return shared_.settings; }
  SharedState& shared() { return shared_; }
  asio::io_context& context() { return context_; }
  Executor executor() { return context_.get_executor(); }
  Access& access() { return access_; }
  Resolver& resolver() const { return *shared_.resolver; }
  SlowJobs& slow_jobs() const { return shared_.slow_jobs; }
  Pool& pool() { return pool_; }
  Pipes& pipes() { return pipes_; }
  Counters& counters() { return counters_; }

 private:
  void admit(Fd socket, Caller caller, const Ingress& ingress);
  Awaitable<void> sweep();

  SharedState& shared_;
  Access access_;
  Counters counters_;
  Pipes pipes_;
  std::atomic<size_t> load_ = 0;
  bool draining_ = false;
  uint64_t policy_version_ = 0;
  std::string line_;  // For an audit record, so that none needs an allocation.

  asio::io_context context_{one_io_thread};  // What is above outlives the coroutines that this destroys.
  Pool pool_;
  std::list<std::shared_ptr<Session>> sessions_;
};

}  // namespace postern
