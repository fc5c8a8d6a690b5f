#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "proxy/policy/access.hpp"
#include "proxy/server/list_sources.hpp"
#include "proxy/server/list_watcher.hpp"

namespace postern {

struct ListState {
  Lists lists;
  std::string error{};  // Why the shared list or the grants folder cannot be loaded. Empty if they can.
  uint64_t reloads = 0;
  uint64_t failed_reloads = 0;
};

// Keeps the shared list and the grants folder loaded. The work is done on a thread of its own, so that
// even a huge list never stalls traffic.
class Reloader {
 public:
  static constexpr std::chrono::milliseconds poll_interval{100};
  static constexpr size_t max_grant_files = 65536;

  using Log = std::function<void(const std::string&)>;

  // Loads everything once. Throws if the shared list is invalid or the grants folder is unreadable.
  Reloader(ListSources sources, const ProxySettings& settings, Log log);
  Reloader(const Reloader&) = delete;
  Reloader& operator=(const Reloader&) = delete;
  ~Reloader() { stop(); }

  // Only before start().
  ListState state() const;

  // `publish` is called from the thread, with each new state.
  void start(std::function<void(ListState)> publish);
  void stop();
  void reload_now();

 private:
  struct GrantFile {
    Address client;
    ListWatcher watcher;
    std::optional<std::shared_ptr<const Allowlist>> list;  // Nothing until it has been read.
    bool is_gone = false;
  };

  bool poll_shared(Deadline now);
  bool poll_grants(Deadline now);
  void find_new_grants();
  bool poll_grant(const std::string& name, GrantFile& file, Deadline now);
  void run(const std::function<void(ListState)>& publish);

  ListSources sources_;
  const ProxySettings& settings_;
  Log log_;
  WriterWatch writers_;
  ListWatcher shared_watcher_;
  std::shared_ptr<const Allowlist> shared_;
  std::string shared_error_;
  std::string folder_error_;
  std::map<std::string, GrantFile> grants_;
  std::set<std::string> ignored_names_;
  uint64_t reloads_ = 0;
  uint64_t failed_reloads_ = 0;

  std::mutex mutex_;
  std::condition_variable woken_;
  bool forced_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace postern
