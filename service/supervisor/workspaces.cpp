#include "service/supervisor/workspaces.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/host/common/workspace.hpp"

namespace postern {

Workspaces::Workspaces(const std::string& state_folder, Quotas quotas, const Limits& ceilings, size_t most)
    : state_folder_(real_path(state_folder)), quotas_(std::move(quotas)), ceilings_(ceilings), most_(most) {
  make_folder(state_folder_ + "/workspaces", 0700);
  prepare_throwaway_folder(state_folder_, quotas_);
  count_ = list_folder(state_folder_ + "/workspaces").size();
}

std::string Workspaces::holder_of(const std::string& name) const {
  if (!is_identifier(name)) throw Refusal(ErrorCode::bad_request, "workspace: " + quote(name) + " is not a name");
  return state_folder_ + "/workspaces/" + name;
}

void Workspaces::require(const std::string& name) const {
  if (!exists(holder_of(name)))
    throw Refusal(ErrorCode::not_found, "workspace: there is none named " + quote(name));
}

// The tightest that any run on it has asked for. One that was made without a quota stays so, and gives false.
bool Workspaces::apply_quota(const std::string& name) {
  if (!quotas_.problem().empty() || !quotas_.of(holder_of(name))) return false;
  Limits limits = ceilings_;
  if (const auto in_use = disk_limits_in_use_.find(name); in_use != disk_limits_in_use_.end())
    limits.disk_bytes = *in_use->second.begin();
  quotas_.limit(open_file(holder_of(name), O_RDONLY | O_DIRECTORY), limits.disk_or_default(), limits.inodes());
  return true;
}

Workspaces::Use Workspaces::use(const std::string& name, const Limits& limits) {
  const std::string holder = holder_of(name);
  const uint64_t bytes = limits.disk_or_default();
  const auto release = [this, name, bytes](void* /*nothing*/) {
    const std::lock_guard turn{turn_};
    std::multiset<uint64_t>& in_use = disk_limits_in_use_[name];
    in_use.erase(in_use.find(bytes));
    if (in_use.empty()) disk_limits_in_use_.erase(name);
    try {
      apply_quota(name);
    } catch (const Error&) {
      // It stays tighter until its next use.
    }
  };
  Use use{workspace_in(holder), nullptr};  // Declared first: if the rest throws, it is released after the lock.
  const std::lock_guard turn{turn_};
  if (!exists(holder)) {
    if (count_ >= most_)
      throw Refusal(ErrorCode::too_many_workspaces,
                    fmt::format("workspace: there are {} already; delete one", most_));
    ManagedWorkspace{state_folder_, quotas_, ceilings_}.keep_as(holder);
    ++count_;
    use.is_new = true;
  }
  // A run may have closed it to its owner, and so to every later run.
  if (struct stat status{}; ::stat(use.path.c_str(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
    checked(::chmod(use.path.c_str(), status.st_mode | S_IRWXU), "open the workspace", name);
  disk_limits_in_use_[name].insert(bytes);
  use.hold = {nullptr, release};
  use.has_quota = apply_quota(name);
  return use;
}

void Workspaces::remove(const std::string& name) {
  std::unique_lock turn{turn_};
  require(name);
  if (disk_limits_in_use_.contains(name))
    throw Refusal(ErrorCode::workspace_in_use, "workspace: a run or a session is using " + quote(name));
  discard(name, turn);
}

WorkspaceList Workspaces::list(const Page& page) {
  std::vector<std::string> names = list_folder(state_folder_ + "/workspaces");
  std::erase_if(names, [&](const std::string& name) { return name <= page.after || !is_identifier(name); });
  std::ranges::sort(names);
  WorkspaceList list{{}, names.size() > page.limit};
  names.resize(std::min(names.size(), page.limit));
  const std::lock_guard turn{turn_};
  for (const std::string& name : names) list.workspaces.push_back({name, disk_limits_in_use_.contains(name)});
  return list;
}

void Workspaces::undo(const std::string& name, Use use) {
  use.hold.reset();
  std::unique_lock turn{turn_};
  if (use.is_new && !disk_limits_in_use_.contains(name) && exists(use.path) && list_folder(use.path).empty())
    discard(name, turn);
}

void Workspaces::discard(const std::string& name, std::unique_lock<std::mutex>& turn) {
  const ClaimedFolder discarded = discard_holder(holder_of(name), state_folder_);
  --count_;
  turn.unlock();
  remove_holder(discarded, quotas_);
}

}  // namespace postern
