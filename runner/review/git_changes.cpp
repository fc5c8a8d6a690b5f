#include "runner/review/git_changes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/guards/changes.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {
namespace {

using Settings = std::vector<GitSetting>;

constexpr size_t max_changed_config_bytes = size_t{16} << 20;
constexpr size_t max_refs_changed = 10'000;

std::string ref_in(const GitState& state, const std::string& name) {
  const auto found = state.refs.find(name);
  return found == state.refs.end() ? "" : found->second;
}

std::vector<std::string> values_in(const Settings& settings, const std::string& key) {
  std::vector<std::string> values;
  for (const GitSetting& setting : settings) {
    if (setting.key() == key) values.push_back(setting.value);
  }
  return values;
}

// Compares three states: the host's when the review began, the host's now, and the review's. Only for the project's
// own repository is the first one known. For another, the second stands for it, and no ref may lose a commit.
class Comparison {
 public:
  Comparison(ReviewSandbox& sandbox, const Review& review, const ReviewLayer& layer, const std::string& git_folder,
             std::set<LeftBehind>& left_behind)
      : record_(review.record()),
        layer_(layer),
        is_projects_(git_folder == record_.git_folder),
        common_(common_folder_of(git_folder)),
        host_git_(git_folder, "."),
        review_git_(sandbox, review, git_folder),
        left_behind_(left_behind),
        changes_{git_folder} {}

  std::optional<GitChanges> run(const std::set<std::string>& changed) {
    const std::optional<GitState> host = read_git_state(host_git_);
    const std::optional<GitState> review = read_git_state(review_git_);
    if (!host || !review) return leave_repository("removed or broken", has_new_objects());
    host_ = *host;
    base_ = is_projects_ ? record_.git : host_;
    changes_.in_review = *review;
    if (!base_.head_commit.empty() && !review_git_.ask({"cat-file", "-e", base_.head_commit}))
      return leave_repository("replaced", !review->refs.empty());

    if (is_projects_ || common_ == changes_.git_folder) {
      compare_refs();
      compare_settings();
    }
    compare_head(changed.contains("HEAD") || is_in_layer("reftable"));
    if (changed.contains("index")) compare_index();
    list_objects();
    return std::move(changes_);
  }

 private:
  std::nullopt_t leave_repository(const std::string& how, bool has_commits) {
    const std::string& folder = changes_.git_folder;
    const bool is_in_project = layer_.folder == record_.folders.at(0);
    left_behind_.insert({.what = printable(is_in_project ? path_within(folder, layer_.folder) : folder),
                         .why = "the review has " + how + " this repository, and yours stays as it is",
                         .is_work = has_commits});
    return std::nullopt;
  }

  // Git cannot say so for a repository that it cannot read.
  bool has_new_objects() const {
    const std::string objects = path_within(common_ + "/objects", layer_.folder);
    return std::ranges::any_of(layer_.touched, [&](const Touched& touched) {
      return is_within(touched.path, objects) && S_ISREG(touched.review.mode) && !touched.host;
    });
  }

  const Touched* find_in_layer(const std::string& within_common) const {
    const std::string path = path_within(join_path(common_, within_common), layer_.folder);
    const auto found = std::ranges::find(layer_.touched, path, &Touched::path);
    return found == layer_.touched.end() ? nullptr : &*found;
  }
  bool is_in_layer(const std::string& within_common) const {
    return stat_at(path_within(join_path(common_, within_common), layer_.folder), AT_SYMLINK_NOFOLLOW,
                   layer_.upper.get())
        .has_value();
  }

  bool descends(const std::string& commit, const std::string& ancestor) const {
    return !commit.empty() && !ancestor.empty() &&
           review_git_.ask({"-c", "core.commitGraph=false", "merge-base", "--is-ancestor", ancestor, commit});
  }

  void compare_refs() {
    std::set<std::string> names;
    for (const GitState* state : {&base_, &changes_.in_review}) {
      for (const auto& ref : state->refs) names.insert(ref.first);
    }
    for (const std::string& name : names) {
      const RefChange change{name, ref_in(host_, name), ref_in(changes_.in_review, name)};
      if (change.in_review != change.on_host && change.in_review != ref_in(base_, name)) compare_ref(change);
      if (changes_.refs.size() > max_refs_changed)
        throw Error("the review changes more than 10,000 branches and tags");
    }
  }

  void compare_ref(RefChange change) {
    const std::string& name = change.name;
    if (name == "refs/stash") return compare_stashes();
    const bool is_remotes = name.starts_with("refs/remotes/");
    if (!is_remotes && !name.starts_with("refs/heads/") && !name.starts_with("refs/tags/") &&
        !name.starts_with("refs/notes/")) {
      left_behind_.insert({printable(name), "it is no branch, tag or note"});
      return;
    }
    const std::string base = ref_in(base_, name);
    const bool only_adds = (change.on_host.empty() && base.empty()) || descends(change.in_review, change.on_host);
    if (!only_adds) {
      // When the host packs its refs, the review may see one vanish or go back that it has never touched.
      if (!base.empty() && !is_in_layer(name) && !is_in_layer("logs/" + name) && !is_in_layer("reftable")) return;
      if (change.on_host != base && descends(change.on_host, change.in_review)) return;
      change.is_conflict = change.on_host != base || !is_projects_;
    }
    if (change.in_review.empty() && name == changes_.in_review.head) {
      left_behind_.insert({printable(name), "only its removal, since it is the branch that is checked out"});
    } else if (!is_remotes || !change.is_conflict) {
      changes_.refs.push_back(std::move(change));
    }
  }

  void compare_stashes() {
    const Git::Arguments list{"rev-list", "--walk-reflogs", "--max-count=1000", "refs/stash"};
    const std::string known = host_git_.try_to_run(list, {}).text;
    const std::string listed = review_git_.try_to_run(list, {}).text;
    for (const std::string_view stash : split(listed, "\n")) {
      if (is_object_id(stash) && known.find(stash) == std::string::npos)
        changes_.stashes.emplace(changes_.stashes.begin(), stash);
    }
  }

  // Where the review has not written HEAD, it sees the host's, which may have changed since.
  void compare_head(bool has_own_head) {
    GitState& review = changes_.in_review;
    if (!has_own_head && review.head != base_.head) {
      review.head = base_.head;
      review.head_commit = is_object_id(base_.head) ? base_.head : ref_in(review, base_.head);
    }
    const bool has_moved = review.head != base_.head || review.head_commit != base_.head_commit;
    changes_.moves_head = has_moved && review.head != host_.head;
    changes_.head_is_conflict = changes_.moves_head && host_.head != base_.head;
    // The host's newer commits are in its work tree, and a branch that lacks them would seem to undo them.
    if (changes_.moves_head && host_.head_commit != base_.head_commit && host_.head_commit != review.head_commit)
      changes_.head_is_conflict |= !descends(review.head_commit, host_.head_commit);
  }

  void compare_index() {
    const std::string from = base_.head_commit.empty()
                                 ? host_git_.ask({"hash-object", "-t", "tree", "--stdin"}).value()
                                 : base_.head_commit;
    const Git::Output listing =
        review_git_.try_to_run({"diff-index", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames",
                                "--ita-invisible-in-index", "--ignore-submodules=none", from},
                               {});
    if (listing.status != 0) left_behind_.insert({"git's index", "it cannot be read"});
    const std::vector<std::string_view> pieces = split_at_nuls(listing.text);
    for (size_t i = 0; i + 1 < pieces.size(); i += 2) {
      const std::vector<std::string_view> words = split(pieces[i], " ");  // Two modes, two ids and a letter.
      if (words.size() != 5 || !is_object_id(words[3]) || words[4] == "U") continue;
      changes_.index += fmt::format("{} {}\t{}{}", words[1], words[3], pieces[i + 1], '\0');
      if (words[1] != "000000" && words[1] != "160000") changes_.objects.emplace_back(words[3]);
    }
  }

  void compare_settings() {
    const Touched* file = find_in_layer("config");
    if (file == nullptr || !file->review) return;
    const auto read = [&](const Fd& side, const Entry& entry) {
      const bool is_readable = S_ISREG(entry.mode) && static_cast<size_t>(entry.size) <= max_changed_config_bytes;
      return is_readable ? parse_git_config(read_content(side, file->path, entry, max_changed_config_bytes))
                         : std::nullopt;
    };
    const std::optional<Settings> review = read(layer_.upper, file->review);
    const std::optional<Settings> host = read(layer_.host, file->host);
    const std::optional<Settings> base = is_projects_ ? parse_git_config(record_.git_config) : host;
    if (!review || !host || !base) {
      left_behind_.insert({printable(file->path), "it cannot be read as git's configuration", true});
      return;
    }
    const AddedSettings added = sort_added_settings(*base, *review);
    std::set<std::string> keys;
    for (const GitSetting& setting : added.harmless) keys.insert(setting.key());
    for (const GitSetting& setting : *base) {
      // Without any other setting, git might do what the owner has told it not to.
      if (setting.section == "branch" && values_in(*review, setting.key()).empty()) keys.insert(setting.key());
    }
    for (const GitSetting& setting : added.dangerous) {
      keys.erase(setting.key());
      if (std::ranges::count(*host, setting) == 0)
        left_behind_.insert(
            {"the git setting " + printable(setting.key(), 100), "it can make git run a program", true});
    }
    for (const std::string& key : keys) {
      if (values_in(*host, key) == values_in(*review, key)) continue;
      if (values_in(*host, key) == values_in(*base, key) || record_.is_half_applied) {
        changes_.settings[key] = values_in(*review, key);
      } else {
        left_behind_.insert({"the git setting " + printable(key, 100), "you have changed it too"});
      }
    }
  }

  void list_objects() {
    std::vector<std::string> tips = changes_.stashes;
    for (const RefChange& change : changes_.refs) tips.push_back(change.in_review);
    if (changes_.in_review.head_commit != host_.head_commit) tips.push_back(changes_.in_review.head_commit);
    std::erase(tips, "");
    if (tips.empty() && changes_.objects.empty()) return;
    std::string on_host = host_.head_commit.empty() ? "" : host_.head_commit + '\n';
    for (const auto& ref : host_.refs) on_host += ref.second + '\n';
    const std::string known = review_git_.run({"cat-file", "--batch-check=%(objectname)"}, on_host);
    for (const std::string_view object : split(known, "\n")) {
      if (is_object_id(object)) tips.push_back('^' + std::string(object));
    }
    changes_.objects.insert(changes_.objects.end(), tips.begin(), tips.end());
    if (tips.empty()) return;
    const std::string range = join(tips, "\n") + '\n';
    const std::string commits = review_git_.run({"log", "--stdin", "--no-color", "--format=%h %s"}, range);
    for (const std::string_view line : split(commits, "\n")) changes_.commits.emplace_back(line);
    const std::string paths = review_git_.run(
        {"log", "--stdin", "--format=", "--name-only", "-z", "--root", "--no-renames", "-c"}, range);
    for (const std::string_view path : split_at_nuls(paths)) changes_.committed_paths.emplace(path);
  }

  const ReviewRecord& record_;
  const ReviewLayer& layer_;
  bool is_projects_;
  std::string common_;
  HostGit host_git_;
  SandboxGit review_git_;
  std::set<LeftBehind>& left_behind_;
  GitState base_;
  GitState host_;
  GitChanges changes_;
};

}  // namespace

std::optional<GitChanges> find_git_changes(ReviewSandbox& sandbox, const Review& review, const ReviewLayer& layer,
                                           const std::string& git_folder, const std::set<std::string>& changed,
                                           std::set<LeftBehind>& left_behind) {
  return Comparison{sandbox, review, layer, git_folder, left_behind}.run(changed);
}

}  // namespace postern
