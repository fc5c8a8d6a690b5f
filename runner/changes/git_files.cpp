#include "runner/changes/git_files.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "runner/guards/changes.hpp"
#include "runner/project/autorun.hpp"
#include "runner/view/worktrees.hpp"

namespace postern {
namespace {

using GitParts = std::set<std::string_view>;

constexpr size_t max_new_config_bytes = size_t{1} << 20;

// What a git folder needs, and what names no program.
const GitParts plain_parts{"HEAD",    "description", "index",       "info", "lfs",      "logs",
                           "modules", "objects",     "packed-refs", "refs", "reftable", "shallow"};
// Git takes a folder for a repository by these, or finds programs through them.
const GitParts telling_parts{"HEAD",   "commondir", "config",  "config.worktree",
                             "gitdir", "hooks",     "objects", "refs"};
const GitParts unfinished_operations{"CHERRY_PICK_HEAD", "MERGE_HEAD",   "REVERT_HEAD",
                                     "rebase-apply",     "rebase-merge", "sequencer"};

// The git folder that has `path`, or is it, or else null. Within a repository, only those of its submodules and
// worktrees count.
const std::pair<const std::string, GitFolder>* git_folder_of(const ReviewLayer& layer, const std::string& path) {
  const std::pair<const std::string, GitFolder>* outer = nullptr;
  for (size_t end = 0; !layer.git_folders.empty(); end = path.find('/', end + 1)) {
    if (const auto found = layer.git_folders.find(path.substr(0, end)); found != layer.git_folders.end()) {
      const bool is_in_repository =
          outer != nullptr && (outer->second != GitFolder::disguised || is_dot_git(name_of(outer->first)));
      const std::string within =
          outer == nullptr || outer->first.empty() ? found->first : path_within(found->first, outer->first);
      const bool is_telling = outer != nullptr && telling_parts.contains(within.substr(0, within.find('/')));
      if (is_in_repository ? within.starts_with("modules/") || within.starts_with("worktrees/") : !is_telling)
        outer = &*found;
    }
    if (end == std::string::npos) break;
  }
  return outer;
}

// Objects are only ever added, and nothing that makes the folder a repository is taken away.
bool is_history(const FileChange& change, const std::string& within) {
  const std::string part = within.substr(0, within.find('/'));
  const mode_t mode = change.review.mode;
  if (!plain_parts.contains(part) && part != "ORIG_HEAD" && part != "FETCH_HEAD") return false;
  if (part == "modules" || part == "info" || is_within(within, "objects/info") || S_ISLNK(mode)) return false;
  if (!change.host) return true;
  if (part == "objects" || part == "lfs") return false;
  return within != part || (S_ISREG(mode) && S_ISREG(change.host.mode)) || part == "shallow";
}

class Sorter {
 public:
  Sorter(const ReviewLayer& layer, const FolderFacts& facts) : layer_(layer), facts_(facts) {}

  SortedChanges run(std::vector<FileChange> changes) {
    std::set<std::string> kept_on_host;  // The folders in which something of the host's stays.
    std::string skipped_folder;
    for (FileChange& change : changes) {
      const bool has_no_folder = !skipped_folder.empty() && is_within(change.path, skipped_folder);
      if (may_be_copied(change) && !has_no_folder) {
        sorted_.files.push_back(std::move(change));
        continue;
      }
      if (!has_no_folder && change.review.is_folder() && !change.host.is_folder()) skipped_folder = change.path;
      for (std::string above = parent_of(change.path); change.host && above != "."; above = parent_of(above))
        kept_on_host.insert(above);
    }
    std::erase_if(sorted_.files, [&](const FileChange& change) {
      const bool must_stay = !change.review.is_folder() && kept_on_host.contains(change.path);
      if (must_stay && change.review) leave(change.path, "the folder in its place holds something that stays");
      return must_stay;
    });
    return std::move(sorted_);
  }

 private:
  bool leave(const std::string& path, const std::string& why, bool would_run = false) {
    sorted_.left_behind.insert({printable(join_path(facts_.shown_as, path)), why, would_run});
    return false;
  }

  bool leave_work(const std::string& path, const std::string& why) {
    sorted_.left_behind.insert({.what = printable(join_path(facts_.shown_as, path)), .why = why, .is_work = true});
    return false;
  }

  bool may_be_copied(FileChange& change) {
    const mode_t mode = change.review.mode;
    if (const auto* folder = git_folder_of(layer_, change.path)) {
      const std::string within = folder->first.empty() ? change.path : path_within(change.path, folder->first);
      if (folder->second == GitFolder::on_host) return for_hosts_repository(change, folder->first, within);
      const bool is_named_so = is_dot_git(name_of(folder->first));
      if (folder->second == GitFolder::created || is_named_so)
        return for_new_repository(change, folder->first, within);
      if (telling_parts.contains(within.substr(0, within.find('/'))) && change.review)
        return leave(join_path(folder->first, within.substr(0, within.find('/'))),
                     "git would take its folder for a repository", true);
    }
    if (change.review && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
      return leave(change.path, "it is a pipe or a socket");
    if (is_dot_git(name_of(change.path)) && !is_harmless_pointer(change))
      return leave(change.path, "it tells git where a repository is", static_cast<bool>(change.review));
    if (facts_.own_files.contains(change.path))
      return leave(change.path, "it holds a run's settings, rules or records");
    if (is_git_input(change))
      return leave(change.path, "git's configuration takes hooks or settings from it", true);
    if (S_ISREG(mode) && (mode & (S_ISUID | S_ISGID)) != 0) leave(change.path, "only its setuid or setgid bit");
    return true;
  }

  bool is_git_input(const FileChange& change) const {
    if (!change.review || change.review.is_folder()) return false;
    const auto leads_to = [&](const std::string& input) { return is_within(input, change.path); };
    return parent_of(change.path) == facts_.git_inputs.hooks_folder || leads_to(facts_.git_inputs.hooks_folder) ||
           std::ranges::any_of(facts_.git_inputs.included_files, leads_to) ||
           is_reached_by_link(facts_.linked_by_git, change.path);
  }

  // That of a submodule. Only its first steps may lead up, since any other could be a link.
  bool is_harmless_pointer(const FileChange& change) const {
    if (!change.review) return change.path != ".git";
    if (!S_ISREG(change.review.mode) || change.review.size > 4096 || change.path == ".git") return false;
    const std::string text = read_content(layer_.upper, change.path, change.review, 4096);
    if (!text.starts_with("gitdir: ../") || text.find_first_of({"\r\n\0", 3}) != text.size() - 1) return false;
    const std::string target = text.substr(8, text.size() - 9);
    const std::string resolved = resolve_text(parent_of(change.path), target);
    const auto found = layer_.git_folders.find(resolved);
    return target.find("..", target.rfind("../") + 3) == std::string::npos &&
           target.find_first_not_of("./") >= target.rfind("../") && found != layer_.git_folders.end() &&
           found->second == GitFolder::created && resolved.find(".git/modules/") != std::string::npos &&
           !is_worktree_record(resolved);
  }

  static bool is_worktree_record(const std::string& folder) { return name_of(parent_of(folder)) == "worktrees"; }

  // Names what could run, or would be missed.
  bool leave_from_repository(const FileChange& change, const std::string& folder, const std::string& within) {
    const std::string part = within.substr(0, within.find('/'));
    if (!change.review) return false;
    if (part == "hooks" && !change.review.is_folder() && !within.ends_with(".sample"))
      leave(change.path, "it is a git hook", true);
    if (unfinished_operations.contains(part))
      leave_work(join_path(folder, part), "it is an unfinished merge or rebase");
    if (within == "config.worktree" || within == "commondir" || within.starts_with("objects/info/") ||
        within == "info/attributes" || within == "info/exclude") {
      if (!within.starts_with("objects/") || within.ends_with("alternates"))
        leave(change.path, "it changes how git works");
    }
    return false;
  }

  bool for_hosts_repository(const FileChange& change, const std::string& folder, const std::string& within) {
    sorted_.repositories[join_path(layer_.folder, folder)].insert(within);
    if (facts_.takes_repository_files && is_history(change, within)) return true;
    if (facts_.takes_repository_files && within == "config") leave(change.path, "it holds git's settings");
    const mode_t mode = change.review.mode;
    const bool is_large_file = is_within(within, "lfs/objects") || within == "lfs";
    const bool leads_to_submodule = is_within(within, "modules") && S_ISDIR(mode);
    if (!change.host && (leads_to_submodule || (is_large_file && (S_ISDIR(mode) || S_ISREG(mode))))) return true;
    return leave_from_repository(change, folder, within);
  }

  bool for_new_repository(FileChange& change, const std::string& folder, const std::string& within) {
    if (is_worktree_record(folder))
      return leave(folder, "a new worktree comes as plain files, and its commits come with its branch");
    const mode_t mode = change.review.mode;
    if (within.empty() && change.host && !change.host.is_folder() && is_dot_git(name_of(folder)))
      return leave_work(folder, "the review has replaced this repository, and yours stays as it is");
    if (within.empty()) return true;
    if (within == "config" && S_ISREG(mode)) return keep_harmless_settings(change);
    const bool is_plain =
        plain_parts.contains(within.substr(0, within.find('/'))) && !within.ends_with("alternates");
    const bool is_stray = within.starts_with("modules/") && !S_ISDIR(mode);
    if (is_plain && !is_stray && (S_ISREG(mode) || S_ISDIR(mode))) return true;
    if (S_ISLNK(mode)) return leave(change.path, "it is a link within a repository", true);
    return leave_from_repository(change, folder, within);
  }

  bool keep_harmless_settings(FileChange& change) {
    const bool is_small = static_cast<size_t>(change.review.size) <= max_new_config_bytes;
    const auto settings =
        is_small ? parse_git_config(read_content(layer_.upper, change.path, change.review, max_new_config_bytes))
                 : std::nullopt;
    if (!settings) return leave(change.path, "it cannot be read as git's configuration", true);
    AddedSettings added = sort_added_settings({}, *settings);
    for (const GitSetting& setting : added.dangerous) {
      if (describes_new_repository(setting)) {
        added.harmless.push_back(setting);
      } else {
        leave(change.path,
              "only its setting " + printable(setting.key(), 100) + ", which can make git run a program", true);
      }
    }
    change.content = write_git_config(added.harmless);
    // An apply that did not finish may have written it.
    const bool may_be_written =
        S_ISREG(change.host.mode) && static_cast<size_t>(change.host.size) == change.content->size();
    return !may_be_written ||
           read_content(layer_.host, change.path, change.host, 2 * max_new_config_bytes) != change.content;
  }

  const ReviewLayer& layer_;
  const FolderFacts& facts_;
  SortedChanges sorted_;
};

}  // namespace

FolderFacts facts_of_work_tree(const std::string& folder) {
  FolderFacts facts{find_git_inputs(folder)};
  facts.linked_by_git = find_linked_autorun_files(folder, facts.git_inputs.hooks_folder).by_git;
  return facts;
}

SortedChanges sort_changes(const ReviewLayer& layer, std::vector<FileChange> changes, const FolderFacts& facts) {
  return Sorter{layer, facts}.run(std::move(changes));
}

}  // namespace postern
