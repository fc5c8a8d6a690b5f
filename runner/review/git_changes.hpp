#pragma once

#include "runner/changes/git_files.hpp"
#include "runner/guards/git_config.hpp"
#include "runner/review/sandbox_git.hpp"

// What a review has done to a repository that the host has. Commits come as a pack, which the host's git checks as
// it would one from a remote.

namespace postern {

struct RefChange {
  std::string name;
  std::string on_host;  // Each is empty if there is no such ref.
  std::string in_review;
  bool is_conflict = false;  // The host has moved it too.

  bool operator==(const RefChange&) const = default;
};

struct GitChanges {
  std::string git_folder;
  std::vector<RefChange> refs{};
  std::vector<std::string> stashes{};  // The oldest first.

  GitState in_review{};
  bool moves_head = false;
  bool head_is_conflict = false;  // The host is no longer on the branch that the review has worked on.
  std::string index{};            // Its changed entries, as `git update-index -z --index-info` reads them.

  std::map<std::string, std::vector<std::string>> settings{};  // All values of each key that changes.

  std::vector<std::string> objects{};  // All that is to be brought over, and what the host has, with "^" before it.
  std::vector<std::string> commits{};  // For people, the newest first.
  std::set<std::string> committed_paths{};

  bool operator==(const GitChanges&) const = default;
};

// `changed` are the paths within `git_folder` that differ. Nothing if the review has removed or replaced the
// repository.
std::optional<GitChanges> find_git_changes(ReviewSandbox& sandbox, const Review& review, const ReviewLayer& layer,
                                           const std::string& git_folder, const std::set<std::string>& changed,
                                           std::set<LeftBehind>& left_behind);

}  // namespace postern
