#include "runner/review/apply.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/changes/file_writer.hpp"
#include "runner/review/git_writer.hpp"

namespace postern {
namespace {

void fetch_objects(const Review& review, ReviewSandbox& sandbox, const GitChanges& changes) {
  if (changes.objects.empty()) return;
  const HostGit host{changes.git_folder, "."};
  SandboxGit{sandbox, review, changes.git_folder}.run_into(
      {"pack-objects", "--quiet", "--revs", "--stdout"}, join(changes.objects, "\n") + '\n', [&](const Fd& pack) {
        return host.run_on({"index-pack", "--stdin", "--strict"}, pack);
      });
}

// Each ref is changed only if it still is what the plan has seen. A removal may make room for a new name.
void update_refs(const GitWriter& git, const GitChanges& changes, const std::string& reason) {
  std::string removals;
  std::string updates;
  std::vector<std::string> names;
  for (const RefChange& ref : changes.refs) {
    names.push_back(ref.name);
    if (ref.in_review.empty()) removals += fmt::format("delete {1}{0}{2}{0}", '\0', ref.name, ref.on_host);
    const std::string old = ref.on_host.empty() ? std::string(ref.in_review.size(), '0') : ref.on_host;
    if (!ref.in_review.empty())
      updates += fmt::format("update {1}{0}{2}{0}{3}{0}", '\0', ref.name, ref.in_review, old);
  }
  for (const std::string& commands : {removals, updates}) {
    if (!commands.empty())
      git.change_refs({"update-ref", "--no-deref", "-m", reason, "-z", "--stdin"}, names, commands);
  }
  for (const std::string& stash : changes.stashes) {
    const std::string subject = git.reader().ask({"log", "-1", "--format=%s", stash}).value_or("");
    git.change_refs({"update-ref", "--create-reflog", "-m", subject.empty() ? reason : subject.substr(0, 1000),
                     "refs/stash", stash},
                    {"refs/stash"});
  }
}

void apply_to_repository(const Review& review, const GitChanges& changes) {
  const GitWriter git{review.folder(), changes.git_folder};
  const std::string reason = "postern apply " + review.id();
  update_refs(git, changes, reason);
  const std::string& head = changes.in_review.head;
  if (changes.moves_head && is_object_id(head))
    git.change_refs({"update-ref", "--no-deref", "-m", reason, "HEAD", head}, {});
  if (changes.moves_head && !is_object_id(head)) git.change_refs({"symbolic-ref", "-m", reason, "HEAD", head}, {});
  if (!changes.index.empty())
    git.change_index({"update-index", "--add", "--replace", "-z", "--index-info"}, changes.index);
  for (const auto& [key, values] : changes.settings) {
    if (values.empty()) git.change_config({"config", "--local", "--unset-all", "--", key});
    for (size_t i = 0; i < values.size(); ++i)
      git.change_config({"config", "--local", i == 0 ? "--replace-all" : "--add", "--", key, values[i]});
  }
}

}  // namespace

void drop_conflicts(ReviewPlan& plan) {
  for (ReviewPlan::Part& part : plan.parts) drop_conflicts(part.files);
  for (GitChanges& repository : plan.repositories) {
    const auto is_checked_out = [&](const RefChange& ref) {
      return ref.is_conflict && ref.name == repository.in_review.head;
    };
    if (repository.head_is_conflict || std::ranges::any_of(repository.refs, is_checked_out)) {
      repository.moves_head = false;
      repository.index.clear();
    }
    std::erase_if(repository.refs, [](const RefChange& ref) { return ref.is_conflict; });
  }
}

void apply_plan(Review& review, ReviewSandbox& sandbox, const ReviewPlan& plan) {
  // First, since git may refuse them, and they change nothing that the user sees.
  for (const GitChanges& repository : plan.repositories) fetch_objects(review, sandbox, repository);
  sandbox.end();
  review.note_half_applied(true);
  for (const ReviewPlan::Part& part : plan.parts) write_changes(part.layer, part.files, review.id());
  for (const GitChanges& repository : plan.repositories) apply_to_repository(review, repository);
  for (const ReviewPlan::Part& part : plan.parts)
    checked(::syncfs(part.layer.host.get()), "write to", part.layer.folder);
  review.note_half_applied(false);
}

void apply_as_branch(const Review& review, ReviewSandbox& sandbox, const ReviewPlan& plan,
                     const std::string& branch) {
  const auto found = std::ranges::find(plan.repositories, review.record().git_folder, &GitChanges::git_folder);
  if (found == plan.repositories.end() || found->commits.empty())
    throw Error("the review has no commit that the project's repository lacks");
  const HostGit git{found->git_folder, "."};
  const std::string name = "refs/heads/" + branch;
  if (!git.ask({"check-ref-format", name})) throw Error(quote(branch) + " is not a name for a branch");
  if (git.ask({"rev-parse", "--quiet", "--verify", name}))
    throw Error("there is a branch " + quote(branch) + " already");
  fetch_objects(review, sandbox, *found);
  GitWriter{review.folder(), found->git_folder}.change_refs(
      {"update-ref", "-m", "postern apply " + review.id(), name, found->in_review.head_commit, ""}, {name});
}

}  // namespace postern
