#include "runner/project/hiding.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/process.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/project/ignore_patterns.hpp"
#include "runner/project/stored_listings.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {
namespace {

using Paths = std::set<std::string>;
using Inodes = std::multimap<ino_t, dev_t>;

// Calls `visit` for `path` if it is a file, or else for each file beneath it that `is_wanted`. One call at a time.
void for_files(const std::string& path, const std::function<bool(const FolderEntry&)>& is_wanted,
               const std::function<void(const std::string&, const struct stat&)>& visit) {
  std::mutex mutex;
  const auto look_at = [&](const std::string& file) {
    const std::optional<struct stat> status = stat_at(file, AT_SYMLINK_NOFOLLOW);
    const std::lock_guard lock{mutex};
    if (status && S_ISREG(status->st_mode)) visit(file, *status);
  };
  if (!is_folder(path)) return look_at(path);
  if (!exists(path + "/.")) return;  // It is closed to us.
  walk_tree(path, {[&](const WalkedFolder& folder) {
              for (const FolderEntry& entry : folder.entries) {
                if (entry.type == DT_REG && is_wanted(entry))
                  look_at(join_path(path, join_path(folder.path, entry.name)));
              }
            }});
}

void add_hard_links(Paths& hidden, const std::vector<std::string>& shared) {
  Inodes linked;
  for (const std::string& path : hidden) {
    for_files(
        path, [](const FolderEntry&) { return true; },
        [&](const std::string&, const struct stat& status) {
          if (status.st_nlink > 1) linked.emplace(status.st_ino, status.st_dev);
        });
  }
  if (linked.empty()) return;
  for (const std::string& share : shared) {
    for_files(
        share, [&](const FolderEntry& entry) { return linked.contains(entry.inode); },
        [&](const std::string& file, const struct stat& status) {
          const auto [first, last] = linked.equal_range(status.st_ino);
          if (std::count(first, last, Inodes::value_type{status.st_ino, status.st_dev}) != 0) hidden.insert(file);
        });
  }
}

// A pattern may also be the whole path of something in a share, or begin with "~/". Empty for any other.
std::string as_anchored_pattern(const std::string& pattern, const std::string& share) {
  const std::string negation = pattern.starts_with('!') ? "!" : "";
  std::string path = pattern.substr(negation.size());
  if (path.starts_with("~/") && exists(variable("HOME"))) path.replace(0, 1, real_path(variable("HOME")));
  const bool is_in_share =
      path.starts_with(share + '/') && path.find_first_not_of("./", share.size()) != std::string::npos;
  return is_in_share ? negation + path.substr(share.size()) : "";
}

bool lies_within_another(const std::string& path, const Paths& hidden) {
  for (std::string above = parent_of(path); above != "/"; above = parent_of(above)) {
    if (hidden.contains(above)) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> find_matches(const std::string& folder, const std::vector<std::string>& patterns,
                                      FolderListings* listings) {
  IgnorePatterns compiled;
  for (const std::string& pattern : patterns) {
    compiled.add(pattern);
    if (const std::string within = as_anchored_pattern(pattern, folder); !within.empty()) compiled.add(within);
  }
  std::mutex mutex;
  std::vector<std::string> matches;
  const auto add = [&](const std::string& path) {
    const std::lock_guard lock{mutex};
    matches.push_back(path);
  };
  const auto visit = [&](WalkedFolder& walked) {
    if (::faccessat(walked.fd.get(), ".", X_OK, AT_EACCESS) != 0) {
      if (errno != EACCES) throw_errno("look into", join_path(folder, walked.path));
      walked.entries.clear();
      return add(walked.path);
    }
    const IgnorePatterns::InFolder here = compiled.in(walked.path);
    std::erase_if(walked.entries, [&](const FolderEntry& entry) {
      if (entry.name == ".git") return true;
      if (!here.matches(entry.name, entry.type == DT_DIR))
        return entry.type == DT_DIR && !compiled.in(join_path(walked.path, entry.name)).may_match();
      add(join_path(walked.path, entry.name));
      return true;
    });
  };
  walk_tree(folder, {.on_folder = visit, .on_closed_folder = add, .listings = listings});
  std::ranges::sort(matches);
  return matches;
}

void hide_matches(SandboxSpec& spec, const std::vector<std::string>& patterns, const std::string& listings_file) {
  if (patterns.empty()) return;
  std::optional<StoredListings> stored;
  if (!listings_file.empty()) stored.emplace(listings_file, patterns);
  const std::vector<std::string> shared = shared_paths(spec);
  Paths hidden;
  for (const std::string& share : shared) {
    // A linked worktree's repository has no work tree for the patterns to be about.
    if (!is_folder(share) || name_of(share) == ".git") continue;
    for (const std::string& match :
         find_matches(share, patterns, stored ? &stored->listings() : spec.listings.get())) {
      const std::string path = join_path(share, match);
      const std::string real = exists(path) ? real_path(path) : "";
      if (real != path) spec.immovable.push_back(path);  // Without the link, the next run would show its target.
      if (!real.empty() && is_within_any(real, shared)) hidden.insert(real);
    }
  }
  if (stored) stored->store();
  add_hard_links(hidden, shared);
  for (const std::string& path : hidden) {
    if (!lies_within_another(path, hidden)) spec.hidden.push_back({path});
  }
  if (spec.hidden.size() + spec.immovable.size() > max_hidden_paths)
    throw Error("--hide matches more than 2,000 paths; hide the folders that hold them instead");
}

void hide_own_file(SandboxSpec& spec, const std::string& path) {
  if (!stamp_of(path).value_or(FileStamp{}).regular) return;  // A pipe has been read to its end.
  std::vector<std::string> shared = shared_paths(spec);
  const std::vector<std::string> steps = steps_to(path);
  if (is_within(steps.back(), "/usr") || (!spec.home.empty() && is_within(steps.back(), real_path(spec.home))))
    throw Error(quote(path) + " lies where the sandbox sees it; move it elsewhere");
  Paths hidden;
  if (exists(steps.back())) hidden.insert(steps.back());
  add_hard_links(hidden, shared);
  for (const std::string& each : hidden) {
    const auto covers_it = [&](const HiddenPath& other) { return is_within(each, other.path); };
    if (is_within_any(each, shared) && std::ranges::none_of(spec.hidden, covers_it)) spec.hidden.push_back({each});
  }
}

std::vector<std::string> shared_paths(const SandboxSpec& spec) {
  std::vector<std::string> paths;
  if (exists(spec.workspace)) paths.push_back(real_path(spec.workspace));
  for (const Share& share : spec.shares) {
    if (exists(share.path)) paths.push_back(real_path(share.path));
  }
  return paths;
}

bool is_within_any(const std::string& path, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) { return is_within(path, folder); });
}

}  // namespace postern
