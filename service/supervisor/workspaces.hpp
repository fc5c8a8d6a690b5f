#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "runner/limits/quota.hpp"
#include "service/protocol/messages.hpp"

namespace postern {

// The named workspaces, which last until they are removed. Any thread may call this.
class Workspaces {
 public:
  Workspaces(const std::string& state_folder, Quotas quotas, const Limits& ceilings, size_t most);

  // Keeps a workspace from being removed, and its quota at no more than the run asked for.
  struct Use {
    std::string path;
    std::shared_ptr<void> hold;
    bool is_new = false;
    bool has_quota = false;
  };

  // Makes it if need be. Throws a Refusal if there are too many.
  Use use(const std::string& name, const Limits& limits);

  // These throw a Refusal if there is no such workspace; remove also if it is in use.
  void require(const std::string& name) const;
  void remove(const std::string& name);

  WorkspaceList list(const Page& page);

  // Takes back the making of a new one, unless something has been put there or another run has come.
  void undo(const std::string& name, Use use);

 private:
  std::string holder_of(const std::string& name) const;
  void discard(const std::string& name, std::unique_lock<std::mutex>& turn);
  bool apply_quota(const std::string& name);

  std::string state_folder_;
  Quotas quotas_;
  Limits ceilings_;
  size_t most_;
  std::mutex turn_;
  size_t count_ = 0;
  std::map<std::string, std::multiset<uint64_t>> disk_limits_in_use_;
};

}  // namespace postern
