#pragma once

#include <thread>
#include <vector>

#include "proxy/request/engine.hpp"

namespace postern {

struct AuditFile {
  Fd file{};           // None for no log.
  std::string path{};  // Where SIGHUP opens it again.
};

// The proxy as a whole: an engine for each processor. The first runs on the caller's thread, with the listeners and
// the resolver, and only that thread may call this. The others start when there are connections for them.
class Proxy {
 public:
  // An engine takes this many connections before the next gets any, so that a light load wakes one thread.
  static constexpr size_t connections_per_turn = 4;

  Proxy(const ProxySettings& settings, Lists lists, AuditFile audit, MessageLog& messages);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  Engine& first_engine() { return first_; }
  Executor executor() { return first_.executor(); }
  const ProxySettings& settings() const { return shared_.settings; }
  const Lists& lists() { return first_.access().lists(); }
  size_t max_engines() const { return max_engines_; }

  // Runs the first engine until `main` ends.
  void run(Awaitable<void> main);

  // Takes over a client's connection.
  void accept(Fd socket, Caller caller, const Ingress& ingress);

  // Runs `job` on every engine, each on its own thread, and returns once all have ended.
  Awaitable<void> everywhere(std::function<Awaitable<void>(Engine&)> job);

  // Puts new lists in force, and closes what they forbid.
  Awaitable<void> set_lists(Lists lists);

  // As an engine's, for all of them.
  Awaitable<void> stop_all(Engine::Filter filter, Reason reason);
  Awaitable<void> drain();
  bool is_draining() const { return first_.is_draining(); }

  bool has_audit() const { return shared_.audit != nullptr; }
  void reopen_audit() const;
  Metrics snapshot();

 private:
  Engine& least_loaded();
  void add_engine();
  Awaitable<void> follow_own_addresses(Descriptor watch);
  Awaitable<void> forget_old_budgets();

  size_t max_engines_;
  Deadline next_try_;  // To start an engine, after one could not be.
  SharedState shared_;
  uint64_t accepted_ = 0;
  Engine first_;
  Resolver resolver_;
  std::vector<std::unique_ptr<Engine>> others_;
  std::vector<Engine*> engines_{&first_};
  std::vector<std::thread> threads_;
};

}  // namespace postern
