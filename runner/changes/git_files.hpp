#pragma once

#include <set>

#include "runner/changes/file_changes.hpp"
#include "runner/project/project_view.hpp"

// Which of a review's changes may be copied to the host as files. No file of a repository that the host has is: its
// commits and settings go through git (git_changes.hpp). A repository that the review has made is copied, but for
// what would make git run a program.

namespace postern {

// Something that apply leaves out.
struct LeftBehind {
  std::string what;
  std::string why;
  bool would_run = false;  // On the host.
  bool is_work = false;    // It would be lost with the review, which therefore stays.

  auto operator<=>(const LeftBehind&) const = default;
};

struct SortedChanges {
  std::vector<FileChange> files;
  std::set<LeftBehind> left_behind;
  // The host's git folders that have changes, by their paths on the host, and the paths within each that have.
  std::map<std::string, std::set<std::string>> repositories;
};

// What there is to know of a layer's folder, beside the changes.
struct FolderFacts {
  GitInputs git_inputs{};
  std::set<std::string> own_files{};  // As in ReviewRecord.
  std::set<std::string> linked_by_git{};
  std::string shown_as{};  // It goes before a path in a message.
  // Objects, refs and the index come as files, as a workload writes them to a folder that is shared with it.
  bool takes_repository_files = false;
};

// With all that git takes hooks or settings from in that folder.
FolderFacts facts_of_work_tree(const std::string& folder);

SortedChanges sort_changes(const ReviewLayer& layer, std::vector<FileChange> changes, const FolderFacts& facts);

}  // namespace postern
