#pragma once

#include "runner/project/git.hpp"

// A git that is killed leaves its lock files behind, and no later git gets past them. So before each command that
// changes a repository of the host's, a note in the review's folder names the locks that it may take.

namespace postern {

class GitWriter {
 public:
  GitWriter(std::string review_folder, const std::string& git_folder)
      : review_folder_(std::move(review_folder)), git_folder_(git_folder), git_(git_folder, ".") {}

  // Each runs the command, or throws with git's own words.
  void change_refs(const Git::Arguments& arguments, const std::vector<std::string>& names,
                   std::string_view input = {}) const;
  void change_index(const Git::Arguments& arguments, std::string_view input) const;
  void change_config(const Git::Arguments& arguments) const;

  const Git& reader() const { return git_; }

 private:
  void run(const Git::Arguments& arguments, const std::vector<std::string>& locks, std::string_view input) const;

  std::string review_folder_;
  std::string git_folder_;
  HostGit git_;
};

// Waits for a git that has outlived an earlier apply, and removes the locks of one that was killed. The caller must
// hold the review's lock.
void clear_interrupted_git(const std::string& review_folder);

}  // namespace postern
