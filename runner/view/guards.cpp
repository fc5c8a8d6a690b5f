#include "runner/view/guards.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using Entries = std::vector<FolderEntry>;
using Subject = Guard::Subject;

bool holds(const Entries& entries, std::string_view name) {
  return std::ranges::find(entries, name, &FolderEntry::name) != entries.end();
}

// Generously, since an earlier workload may have moved a part of it aside.
bool looks_like_repository(const Entries& entries) {
  const auto count = std::ranges::count_if(std::array{"HEAD", "objects", "refs", "config"},
                                           [&](const char* name) { return holds(entries, name); });
  return count >= 3 || (holds(entries, "commondir") && (holds(entries, "HEAD") || holds(entries, "gitdir")));
}

class GuardWalk {
 public:
  GuardWalk(std::string share, bool writable, const SandboxSpec& spec, Guarding& guarding)
      : share_(std::move(share)),
        writable_(writable),
        guards_git_(writable && !spec.git_hooks_and_config_writable),
        listings_(spec.listings.get()),
        guarding_(guarding) {
    for (const std::string& file : spec.guarded_files) {
      if (const auto status = stat_at(file, 0)) guarded_.emplace(status->st_dev, status->st_ino);
    }
  }

  Findings run() {
    const std::optional<struct stat> status = stat_at(share_, AT_SYMLINK_NOFOLLOW);
    if (status && !S_ISDIR(status->st_mode)) {
      visit(Fd{}, {share_, DT_REG}, "");
    } else {
      // We cannot tell what a closed folder holds.
      walk_tree(share_, {.on_folder = std::bind_front(&GuardWalk::visit_folder, this),
                         .on_closed_folder = [this](const std::string& path) { add(Guard::Kind::hidden, path); },
                         .on_entry = [this](const WalkedFolder& folder,
                                            const FolderEntry& entry) { visit(folder.fd, entry, folder.path); },
                         .listings = listings_});
    }
    for (const std::string& path : above_own_files_) add(Guard::Kind::pinned, path);
    std::ranges::stable_sort(guards_, {}, &Guard::path);
    std::ranges::sort(repositories_);
    return {std::move(guards_), std::move(repositories_)};
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    throw Error(fmt::format("{} cannot be shared: {}", quote(share_), problem));
  }

  void add(Guard::Kind kind, const std::string& path, Subject subject = Subject::other) {
    const std::lock_guard lock{mutex_};
    if (guards_.size() == max_share_guards)
      refuse(fmt::format("it needs more than {} guards; share a smaller folder", max_share_guards));
    guards_.push_back({kind, path, subject});
  }

  void visit_folder(const WalkedFolder& folder) {
    const std::string& path = folder.path;
    const Entries& entries = folder.entries;
    const bool is_repository =
        writable_ && (name_of(path.empty() ? share_ : path) == ".git" || looks_like_repository(entries));
    if (is_repository || (guards_git_ && holds(entries, ".git"))) {
      const std::lock_guard lock{mutex_};
      if (is_repository && holds(entries, "objects")) repositories_.push_back(path);
      if (is_repository && guards_git_) guard_repository(folder.fd, entries, path);
      if (!is_repository) guarding_.work_trees.emplace_back(duplicate(folder.fd.get()), join_path(share_, path));
    }
  }

  void visit(const Fd& folder, const FolderEntry& entry, const std::string& folders_path) {
    const auto path = [&] { return folder ? join_path(folders_path, entry.name) : ""; };
    const bool points_to_repository = guards_git_ && entry.name == ".git";
    if (entry.type == DT_SOCK || entry.type == DT_FIFO) add(Guard::Kind::hidden, path());
    if (entry.type == DT_LNK && points_to_repository) refuse_git_link(path());
    if (entry.type != DT_REG || !writable_) return;
    // What we cannot reach, the workload cannot reach either.
    const std::optional<struct stat> status = stat_at(entry.name, AT_SYMLINK_NOFOLLOW, folder.get());
    if (!status) return;
    if (S_ISSOCK(status->st_mode) || S_ISFIFO(status->st_mode)) {  // It is mounted on a file.
      add(Guard::Kind::hidden, path());
    } else if (guarded_.contains({status->st_dev, status->st_ino})) {
      add(Guard::Kind::read_only, path(), Subject::own_file);
      // It could otherwise be swapped by renaming a folder above it.
      const std::lock_guard lock{mutex_};
      for (std::string above = parent_of(path()); above != "."; above = parent_of(above))
        above_own_files_.insert(above);
    } else if (points_to_repository) {
      add(Guard::Kind::read_only, path(), Subject::git_pointer);
    } else if ((status->st_mode & (S_ISUID | S_ISGID)) != 0) {  // A write through a mapping would leave the bit.
      add(Guard::Kind::read_only, path(), Subject::setuid);
    }
  }

  [[noreturn]] void refuse_git_link(const std::string& path) const {
    refuse(quote(path) +
           " is a symbolic link, which cannot be kept from change; pass --git-writable to accept that");
  }

  // Git takes its configuration and hooks from the folder that "commondir" names, if there is such a file.
  void guard_repository(const Fd& folder, const Entries& entries, const std::string& path) {
    if (!path.empty()) add(Guard::Kind::pinned, path);
    const bool is_worktree_record = holds(entries, "commondir") && !holds(entries, "objects");
    guarding_.repositories.emplace_back(duplicate(folder.get()), join_path(share_, path), is_worktree_record);
    for (const auto& [name, subject] : {std::pair{"hooks", Subject::git_hooks},
                                        {"config", Subject::git_config},
                                        {"config.worktree", Subject::git_config},
                                        {"commondir", Subject::git_pointer}}) {
      const auto status = stat_at(name, AT_SYMLINK_NOFOLLOW, folder.get());
      if (!status) continue;
      if (S_ISLNK(status->st_mode)) refuse_git_link(join_path(path, name));
      add(Guard::Kind::read_only, join_path(path, name), subject);
    }
  }

  std::string share_;
  bool writable_;
  bool guards_git_;
  FolderListings* listings_;
  std::set<std::pair<dev_t, ino_t>> guarded_;
  std::recursive_mutex mutex_;  // For what follows.
  Guarding& guarding_;
  std::vector<Guard> guards_;
  std::vector<std::string> repositories_;
  std::set<std::string> above_own_files_;
};

}  // namespace

bool is_git_folder(const Entries& entries) {
  return holds(entries, "HEAD") &&
         (holds(entries, "commondir") || (holds(entries, "objects") && holds(entries, "refs")));
}

Findings find_guards(const std::string& share, bool writable, const SandboxSpec& spec, Guarding& guarding) {
  return GuardWalk{share, writable, spec, guarding}.run();
}

std::string disable_planted_repositories(const Guarding& guarding) {
  std::string disarmed;
  for (const auto& [folder, path] : guarding.work_trees) {
    const auto has = [&folder = folder](const char* name) {
      return ::faccessat(folder.get(), name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 || !means_absent(errno);
    };
    if (!has("HEAD") || !(has("objects") || has("commondir"))) continue;
    const std::string aside = "HEAD.disarmed-" + random_id();
    const bool moved = ::renameat(folder.get(), "HEAD", folder.get(), aside.c_str()) == 0;
    disarmed =
        fmt::format("the workload made {} itself look like a repository, whose configuration git would obey; {}",
                    quote(path), moved ? "its HEAD is now " + aside : "do not run git there");
  }
  return disarmed;
}

}  // namespace postern
