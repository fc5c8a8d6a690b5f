#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "proxy/access.hpp"
#include "proxy/admission.hpp"
#include "proxy/audit.hpp"
#include "proxy/dns/resolver.hpp"
#include "proxy/io/asio.hpp"
#include "proxy/log_writer.hpp"
#include "proxy/metrics.hpp"
#include "proxy/pool.hpp"

namespace postern {

class Session;

struct AuditFile {
  Fd file{};           // None for no log.
  std::string path{};  // Where SIGHUP opens it again.
};

// What all connections share, and the event loop that they run on. Everything here belongs to that
// loop's thread.
class Engine {
 public:
  // How often deadlines are looked at. One sweep serves all connections, so none needs a timer.
  static constexpr std::chrono::milliseconds sweep_interval{200};

  Engine(const ProxySettings& settings, Lists lists, AuditFile audit, MessageLog& messages);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Runs the loop until `main` ends.
  void run(Task<void> main);

  // Takes over a client's connection.
  void accept(Fd socket, Caller caller);

  // Puts new lists in force all at once, and closes what they forbid.
  void set_lists(Lists lists);

  uint64_t policy_version() const { return policy_version_; }

  using Filter = std::function<bool(const Session&)>;
  Task<void> wait_until_none(Filter filter, Deadline deadline);
  // Returns once they have ended and are in the audit log.
  Task<void> stop_all(Filter filter, Reason reason);

  // Lets requests that have begun finish, for up to the drain time, and takes no further ones.
  Task<void> drain();
  bool is_draining() const { return draining_; }

  void write_audit(const AuditRecord& record);
  void reopen_audit();
  Metrics snapshot() const;

  const ProxySettings& settings() const { return settings_; }
  asio::io_context& loop() { return loop_; }
  Access& access() { return access_; }
  Resolver& resolver() { return resolver_; }
  Pool& pool() { return pool_; }
  Metrics& metrics() { return metrics_; }
  void report(const std::exception_ptr& failure);

 private:
  Task<void> sweep();
  Task<void> follow_own_addresses(Descriptor watch);
  void recheck_sessions();

  const ProxySettings& settings_;
  MessageLog& messages_;
  std::optional<LogWriter> audit_;
  DescriptorBudget descriptors_;
  Admission admission_;
  Admission turned_away_;
  Access access_;
  Metrics metrics_;
  bool draining_ = false;
  uint64_t policy_version_ = 0;

  asio::io_context loop_{1};  // What is above outlives the coroutines that this destroys.
  Resolver resolver_;
  Pool pool_;
  Wakeup session_ended_{loop_};
  std::list<std::shared_ptr<Session>> sessions_;
};

}  // namespace postern
