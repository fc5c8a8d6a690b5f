#pragma once

#include <map>
#include <string>

#include "runner/project/git.hpp"

namespace postern {

// Where a repository stands, for one work tree.
struct GitState {
  std::string head;                         // The branch, such as "refs/heads/main". The commit if there is none.
  std::string head_commit;                  // Empty on a branch that has no commit yet.
  std::map<std::string, std::string> refs;  // Without the symbolic ones.

  bool operator==(const GitState&) const = default;
};

// Nothing if git does not take it for a repository.
std::optional<GitState> read_git_state(const Git& git);

// The folder that has the refs, objects and configuration for `git_folder`, which may be a worktree's record.
std::string common_folder_of(const std::string& git_folder);

bool is_object_id(std::string_view text);

}  // namespace postern
