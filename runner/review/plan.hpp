#pragma once

#include "runner/review/git_changes.hpp"

namespace postern {

// All that applying a review would do, and what it would not.
struct ReviewPlan {
  struct Part {
    ReviewLayer layer;
    std::vector<FileChange> files;
  };

  std::vector<Part> parts;  // The project's comes first.
  std::vector<GitChanges> repositories;
  std::set<LeftBehind> left_behind;
  std::set<std::string> linked_autorun_files;  // Both kinds of LinkedAutorunFiles.

  // The changed files that the host's tools would run, also those that only a commit has.
  std::set<std::string> autorun_files() const;
  // What the host has changed too, for people.
  std::vector<std::string> conflicts() const;
};

// When git cannot read a file or a folder, it often goes on as if that were not there. A plan that is to be carried
// out therefore asks twice, and throws if the answers differ.
enum class AskGit { once, twice };

// Without a `sandbox`, the repositories that the host has are not looked into.
ReviewPlan plan_review(Review& review, ReviewSandbox* sandbox, AskGit how_often = AskGit::once);

}  // namespace postern
