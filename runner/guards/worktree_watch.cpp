#include "runner/guards/worktree_watch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/view/mounts.hpp"
#include "runner/view/worktrees.hpp"

namespace postern {
namespace {

constexpr uint32_t coming_and_going = IN_CREATE | IN_DELETE | IN_MOVE;
constexpr uint32_t writing = IN_CLOSE_WRITE | IN_MOVED_TO;
constexpr std::chrono::seconds writing_time{5};  // For git to finish a record.

const std::string lock_reason = "it was moved during a run of Postern's, and is unlocked when that run ends";

// Git prunes no locked worktree. A lock of the owner's is left as it is.
void lock(const Fd& record) {
  const Fd file{::openat(record.get(), "locked", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)};
  if (file && !write_all(file.get(), lock_reason)) throw_errno("lock a worktree");
}

// In place and in one write, since git may be reading it.
void rewrite(const Fd& folder, const char* name, const std::string& line) {
  const auto status = stat_at(name, AT_SYMLINK_NOFOLLOW, folder.get());
  if (!status || !S_ISREG(status->st_mode) || status->st_nlink != 1) return;
  const Fd file{::openat(folder.get(), name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (file && stamp_of(file).inode == status->st_ino && write_all(file.get(), line + '\n'))
    checked(::ftruncate(file.get(), static_cast<off_t>(line.size() + 1)), "rewrite a worktree's", name);
}

}  // namespace

WorktreeWatch::WorktreeWatch(const View& view, const View::Mount& mount, const std::string& repository,
                             const LiveStage& stage, const FolderEvents& events)
    : view_(&view), mount_(&mount), folder_(join_path(repository, "worktrees")), has_changed_(true) {
  if (const Fd folder = stage.open_folder(join_path(mount.path, repository)))
    repository_watch_ = events.watch(folder, coming_and_going);
}

void WorktreeWatch::notice(const FileEvent& event) {
  const bool is_folder = event.watch == repository_watch_ && event.name == "worktrees";
  const bool is_record = event.watch == folder_watch_ && (event.mask & coming_and_going) != 0;
  if (is_folder || is_record || event.watch < 0) has_changed_ = true;
  if (event.watch < 0) settled_.clear();
  if (is_record && (event.mask & (IN_DELETE | IN_MOVED_FROM)) != 0) {
    settled_.erase(event.name);
    first_seen_.erase(event.name);
    std::erase_if(records_, [&](const auto& entry) { return entry.second.name == event.name; });
  }
  const auto found = records_.find(event.watch);
  if (found == records_.end()) return;
  Record& record = found->second;
  if (event.name == "gitdir" && (event.mask & writing) != 0) {  // The worktree has moved.
    settled_.erase(record.name);
    has_changed_ = true;
  }
  record.was_asked_about |= event.name == "gitdir";
  record.was_listed |= event.name.empty() && (event.mask & IN_OPEN) != 0;
  record.has_lost_files |= (event.mask & IN_DELETE) != 0 && (event.name == "index" || event.name == "gitdir");
}

std::vector<std::string> WorktreeWatch::notes(bool has_failed) const {
  std::vector<std::string> notes;
  for (const auto& [watch, record] : records_) {
    if (!record.unseen_worktree.empty() && record.was_asked_about && has_failed) {
      notes.push_back(
          "the worktree " + quote(record.unseen_worktree) +
          " was outside the sandbox, so git's record of it was read-only there; to change it, pass --rw "
          "with that folder's parent, and --git-writable");
    } else if (record.unseen_worktree.empty() && record.is_pinned && record.was_listed &&
               (has_failed || record.has_lost_files)) {
      notes.push_back("the worktree " + quote(record.name) +
                      " cannot be removed in the sandbox, since its .git file and its configuration are guarded; "
                      "remove it on the host, or pass --git-writable");
    }
  }
  return notes;
}

// On the stage, a guarded record is read-only for us too.
Fd WorktreeWatch::open_on_host(const std::string& name) const try {
  return open_beneath(open_file(mount_->source, O_PATH), join_path(folder_, name));
} catch (const SystemError&) {
  return {};
}

void WorktreeWatch::unlock() const {
  for (const auto& [watch, record] : records_) {
    const Fd folder = record.unseen_worktree.empty() ? Fd{} : open_on_host(record.name);
    if (folder && read_pointer(folder.get(), "locked") == lock_reason) ::unlinkat(folder.get(), "locked", 0);
  }
}

std::vector<std::string> WorktreeWatch::look(const LiveStage& stage, const FolderEvents& events) {
  std::vector<std::string> unguarded;
  if (!std::exchange(has_changed_, false)) return unguarded;
  const Fd folder = stage.open_folder(join_path(mount_->path, folder_));
  const Fd listing{folder ? ::openat(folder.get(), ".", O_RDONLY | O_CLOEXEC) : -1};
  if (!listing) return unguarded;
  folder_watch_ = events.watch(folder, coming_and_going);
  for (const FolderEntry& entry : list_opened_folder(listing, folder_)) {
    if (settled_.contains(entry.name)) continue;
    if (!first_seen_.contains(entry.name) && first_seen_.size() == max_records) continue;
    const Deadline first_seen = first_seen_.emplace(entry.name, Clock::now()).first->second;
    const Finding finding = inspect(entry.name, stage, events);
    if (finding == Finding::unseen) unguarded.push_back(join_path(folder_, entry.name));
    if (finding == Finding::unfinished && Clock::now() < first_seen + writing_time) {
      has_changed_ = true;
    } else {
      settled_.insert(entry.name);
    }
  }
  return unguarded;
}

WorktreeWatch::Finding WorktreeWatch::inspect(const std::string& name, const LiveStage& stage,
                                              const FolderEvents& events) {
  const std::string path = join_path(folder_, name);
  const Fd record = stage.open_folder(join_path(mount_->path, path));
  // Git writes commondir last.
  const auto gitdir =
      record && read_pointer(record.get(), "commondir") ? read_pointer(record.get(), "gitdir") : std::nullopt;
  if (!gitdir) return Finding::unfinished;
  const std::string unseen = unseen_worktree(*view_, *mount_, path, *gitdir);
  const bool is_pinned = is_mount_point(record);
  const uint32_t mask = writing | (is_pinned || !unseen.empty() ? IN_OPEN | IN_DELETE : 0);
  if (const int watch = events.watch(record, mask); watch >= 0) {
    Record& known = records_[watch];
    const bool has_moved_out = !known.name.empty() && known.unseen_worktree.empty() && !unseen.empty();
    if (has_moved_out && !stage.can_guard_folders_in_use()) lock(open_on_host(name));
    known.name = name;
    known.is_pinned = is_pinned;
    if (!unseen.empty()) known.unseen_worktree = unseen;
  }
  if (!unseen.empty()) return stage.is_guarded(record) ? Finding::settled : Finding::unseen;

  // One that was made in the sandbox says /workspace, which means nothing on the host. The host path serves both.
  const Fd worktree = name_of(*gitdir) == ".git" ? stage.open_folder(parent_of(resolve_text("/", *gitdir))) : Fd{};
  const auto back = worktree ? read_pointer(worktree.get(), ".git", "gitdir: ") : std::nullopt;
  const bool is_shared = is_within(*gitdir, sandbox_workspace) || view_->shows(*gitdir);
  if (view_->workspace_alias.empty() || !is_shared || back != join_path(mount_->path, path))
    return Finding::settled;
  const auto on_host = [&](const std::string& inner) {
    if (!is_within(inner, sandbox_workspace)) return inner;
    return view_->workspace_alias + inner.substr(std::string_view{sandbox_workspace}.size());
  };
  if (on_host(*gitdir) != *gitdir) rewrite(record, "gitdir", on_host(*gitdir));
  if (on_host(*back) != *back) rewrite(worktree, ".git", "gitdir: " + on_host(*back));
  return Finding::settled;
}

}  // namespace postern
