#include "runner/view/worktrees.hpp"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

std::vector<std::string> records_of(const View::Mount& mount) {
  std::vector<std::string> records;
  for (const std::string& repository : mount.repositories) {
    const std::string folder = join_path(repository, "worktrees");
    if (!is_folder(join_path(mount.source, folder))) continue;
    for (const std::string& name : list_folder(join_path(mount.source, folder))) {
      if (is_folder(join_path(mount.source, join_path(folder, name)))) records.push_back(join_path(folder, name));
    }
  }
  return records;
}

}  // namespace

std::optional<std::string> read_pointer(int folder, const std::string& path, std::string_view prefix) {
  const auto status = stat_at(path, AT_SYMLINK_NOFOLLOW, folder);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  const Fd file{::openat(folder, path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (!file && means_absent(errno)) return std::nullopt;
  if (!file) throw_errno("read", path);
  const std::string text = read_up_to(file.get(), PATH_MAX, Clock::now());
  if (!text.starts_with(prefix) || text.size() == prefix.size()) return std::nullopt;
  return text.substr(prefix.size(), text.find_first_of("\r\n") - prefix.size());
}

std::string resolve_text(const std::string& folder, const std::string& target) {
  std::string path = (std::filesystem::path{folder} / target).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string unseen_worktree(const View& view, const View::Mount& mount, const std::string& record,
                            const std::string& gitdir) {
  const std::string on_host = resolve_text(join_path(mount.source, record), gitdir);
  const bool is_seen = gitdir.starts_with('/') || mount.path == mount.source ? view.shows(on_host)
                                                                             : is_within(on_host, mount.source);
  return is_seen || name_of(on_host) != ".git" || !exists(on_host) ? "" : parent_of(on_host);
}

std::vector<View::File> guard_unseen_worktrees(View& view) {
  std::vector<View::File> files;
  for (View::Mount& mount : view.mounts) {
    for (const std::string& record : records_of(mount)) {
      const auto gitdir = read_pointer(AT_FDCWD, join_path(mount.source, record) + "/gitdir");
      if (!gitdir || unseen_worktree(view, mount, record, *gitdir).empty()) continue;
      std::erase_if(mount.guards, [&](const Guard& guard) {
        return guard.kind != Guard::Kind::hidden && is_within(guard.path, record);
      });
      mount.guards.push_back({Guard::Kind::read_only, record, Guard::Subject::worktree_record});
      const std::string in_sandbox = join_path(mount.path, record);
      files.push_back({resolve_text(in_sandbox, *gitdir), "gitdir: " + in_sandbox + '\n'});
    }
  }
  return files;
}

std::vector<std::string> repository_parts_outside(const std::string& folder) {
  const auto follow = [](const std::string& from, const std::string& name, std::string_view prefix = {}) {
    const auto target = read_pointer(AT_FDCWD, from + '/' + name, prefix);
    return target ? resolve_text(from, *target) : "";
  };
  std::string git_folder = follow(folder, ".git", "gitdir: ");
  if (git_folder.empty()) git_folder = folder + "/.git";
  if (const std::string common = follow(git_folder, "commondir"); !common.empty()) git_folder = common;
  std::vector<std::string> parts;
  if (!is_within(git_folder, folder) && is_folder(git_folder + "/objects") && exists(git_folder + "/HEAD"))
    parts.push_back(git_folder);
  const std::string borrowed = follow(git_folder + "/objects", "info/alternates");
  if (name_of(borrowed) == "objects" && !is_within(borrowed, folder) && is_folder(borrowed + "/pack"))
    parts.push_back(borrowed);
  return parts;
}

}  // namespace postern
