#include "runner/inside/init/copied_workspace.hpp"

#include <fcntl.h>

#include <set>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern::init {

CopiedWorkspace::CopiedWorkspace(Channel channel, const std::string& folder)
    : channel_(std::move(channel)), top_(open_file(folder, O_RDONLY | O_DIRECTORY)) {
  transfer::receive(channel_, top_, UINT64_MAX, [](const transfer::Entry&) { return true; });
  before_ = take_snapshot();
}

CopiedWorkspace::State CopiedWorkspace::state_of(const std::string& path, const struct stat& status) const {
  const std::hash<std::string_view> hash;
  if (S_ISLNK(status.st_mode)) return {.mode = S_IFLNK, .digest = hash(transfer::read_link(top_, path))};
  const mode_t needed = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;  // The workload may have closed it.
  const mode_t mode = (status.st_mode & (S_IFMT | 0777)) | needed;
  if ((status.st_mode & needed) != needed)
    checked(::fchmodat(top_.get(), path.c_str(), mode & 0777, 0), "open", printable(path));
  if (S_ISDIR(mode)) return {mode};
  State state{mode, status.st_size, time_of(status.st_mtim)};
  const auto known = before_.find(path);
  if (!before_.empty() && (known == before_.end() || known->second.size != state.size)) return state;
  const Fd file{checked(::openat(top_.get(), path.c_str(), O_RDONLY | O_CLOEXEC), "read", printable(path))};
  transfer::read_pieces(file, path, status.st_size, [&](uint64_t /*offset*/, std::string_view bytes) {
    state.digest = state.digest * 31 + hash(bytes);
  });
  return state;
}

CopiedWorkspace::Snapshot CopiedWorkspace::take_snapshot() const {
  Snapshot snapshot;
  ::fchmod(top_.get(), 0777);
  for (std::vector<std::string> folders{""}; !folders.empty();) {
    const std::string prefix = std::move(folders.back());
    folders.pop_back();
    const Fd folder{checked(::openat(top_.get(), (prefix + '.').c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                            "list", printable(prefix))};
    for (const FolderEntry& entry : list_opened_folder(folder, prefix)) {
      const std::string path = prefix + entry.name;
      struct stat status {};
      checked(::fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "inspect",
              printable(path));
      if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) continue;
      snapshot[path] = state_of(path, status);
      if (S_ISDIR(status.st_mode)) folders.push_back(path + '/');
    }
  }
  return snapshot;
}

void CopiedWorkspace::send_difference(const Snapshot& now) const {
  std::set<std::string> paths;  // In this order, a folder comes before what is in it.
  const auto add_with_folders = [&](std::string path) {
    while (path != "." && paths.insert(path).second) path = parent_of(path);
  };
  for (const auto& [path, state] : now) {
    if (const auto known = before_.find(path); known == before_.end() || known->second != state)
      add_with_folders(path);
  }
  for (const auto& [path, state] : before_) {
    const std::string parent = parent_of(path);
    const bool has_folder = parent == "." || (now.contains(parent) && S_ISDIR(now.at(parent).mode));
    if (has_folder && !now.contains(path)) add_with_folders(path);
  }
  transfer::Sender sender{channel_};
  for (const std::string& path : paths) {
    if (now.contains(path)) {
      sender.add(top_, path, path, stat_at(path, AT_SYMLINK_NOFOLLOW, top_.get()).value());
    } else {
      sender.add_removal(path);
    }
  }
  sender.finish();
}

void CopiedWorkspace::send_changes() {
  try {
    send_difference(take_snapshot());
  } catch (const std::exception& error) {
    static_cast<void>(channel_.send<transfer::Message>(Failed{error.what()}));
  }
}

}  // namespace postern::init
