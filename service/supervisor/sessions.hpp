#pragma once

#include "service/supervisor/session.hpp"
#include "service/supervisor/settings.hpp"

namespace postern {

// Every session that is known. Those that run are in memory, and what became of the others is on disk. Any thread
// may call this.
class Sessions {
 public:
  explicit Sessions(const SupervisorSettings& settings);

  // Starts a session, tells the worker, and returns when the session has ended.
  void host(RunContext& context, const Channel& worker, const StartSession& request);

  // These throw a Refusal if the id is not known. The first also does if the session has ended.
  std::shared_ptr<SandboxSession> find_running(const std::string& id);
  SessionReport report(const std::string& id);
  SessionReport remove(const std::string& id);

  SessionList list(const Page& page);
  size_t count();  // Of those that run, or are being built.
  void forget_old();

 private:
  std::shared_ptr<SandboxSession> find(const std::string& id);
  void write_file(SessionFacts facts) const;
  SessionReport read_file(const std::string& id) const;

  const SupervisorSettings& settings_;
  std::string folder_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<SandboxSession>> running_;  // Null while it is being built.
};

}  // namespace postern
