#include "runner/review/plan.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "runner/project/autorun.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {
namespace {

void require_same_answer(bool is_same) {
  if (!is_same)
    throw Error(
        "git has answered the same question in two ways, so the repository is changing or git has failed; nothing "
        "is applied, try again");
}

}  // namespace

std::set<std::string> ReviewPlan::autorun_files() const {
  const auto is_run = [&](const std::string& path) {
    return is_run_by_host_tools(path) || is_reached_by_link(linked_autorun_files, path);
  };
  std::set<std::string> paths;
  for (const FileChange& change : parts.at(0).files) {
    if (change.review && !change.review.is_folder() && is_run(change.path)) paths.insert(change.path);
  }
  for (const GitChanges& repository : repositories)
    std::ranges::copy_if(repository.committed_paths, std::inserter(paths, paths.end()), is_run);
  return paths;
}

std::vector<std::string> ReviewPlan::conflicts() const {
  std::vector<std::string> found;
  for (const Part& part : parts) {
    for (const FileChange& change : part.files) {
      if (change.is_conflict) found.push_back(printable(change.path));
    }
  }
  for (const GitChanges& repository : repositories) {
    for (const RefChange& ref : repository.refs) {
      if (ref.is_conflict) found.push_back(printable(ref.name));
    }
    if (repository.head_is_conflict)
      found.push_back("HEAD, which the review has on " + printable(repository.in_review.head));
  }
  return found;
}

ReviewPlan plan_review(Review& review, ReviewSandbox* sandbox, AskGit how_often) {
  ReviewPlan plan;
  std::vector<ReviewLayer> layers = review.read_layers();
  const ReviewRecord& record = review.record();
  const GitInputs git_inputs = find_git_inputs(review.project());
  if (how_often == AskGit::twice) {
    const GitInputs again = find_git_inputs(review.project());
    require_same_answer(again.hooks_folder == git_inputs.hooks_folder &&
                        again.included_files == git_inputs.included_files);
  }
  const LinkedAutorunFiles linked = layers.at(0).touched.empty()
                                        ? LinkedAutorunFiles{}
                                        : find_linked_autorun_files(review.project(), git_inputs.hooks_folder);
  plan.linked_autorun_files = linked.by_tools;
  plan.linked_autorun_files.insert(linked.by_git.begin(), linked.by_git.end());
  for (size_t i = 0; i < layers.size(); ++i) {
    ReviewLayer& layer = layers[i];
    // An apply that did not finish may have copied a part of a new repository.
    for (auto& [path, kind] : layer.git_folders) {
      if (record.is_half_applied && !path.empty() && !record.originals[i].at(path).entry) kind = GitFolder::created;
    }
    const FolderFacts facts =
        i == 0 ? FolderFacts{git_inputs, record.own_files, linked.by_git} : FolderFacts{.shown_as = layer.folder};
    SortedChanges sorted =
        sort_changes(layer, find_file_changes(layer, record.originals[i], record.is_half_applied), facts);
    plan.left_behind.merge(sorted.left_behind);
    // A linked worktree's branches are in its repository's folder, whose HEAD and index are another work tree's.
    const std::string common = record.git_folder.empty() ? "" : common_folder_of(record.git_folder);
    if (common != record.git_folder && sorted.repositories.erase(common) != 0)
      sorted.repositories[record.git_folder];
    for (const auto& [git_folder, changed] : sorted.repositories) {
      if (sandbox == nullptr) break;
      auto changes = find_git_changes(*sandbox, review, layer, git_folder, changed, plan.left_behind);
      if (how_often == AskGit::twice)
        require_same_answer(changes ==
                            find_git_changes(*sandbox, review, layer, git_folder, changed, plan.left_behind));
      if (changes) plan.repositories.push_back(std::move(*changes));
    }
    plan.parts.push_back({std::move(layer), std::move(sorted.files)});
  }
  return plan;
}

}  // namespace postern
