#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "runner/review/apply.hpp"
#include "runner/review/git_writer.hpp"
#include "runner/review/patch.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/live/control_socket.hpp"
#include "tools/cli/options/shared_options.hpp"
#include "tools/cli/run/review_text.hpp"

namespace postern {
namespace {

std::string review_in(Syntax syntax, const Arguments& arguments) {
  syntax.operands = Syntax::Operands::anywhere;
  const Arguments ids = parse_arguments(syntax, arguments);
  if (ids.size() != 1) throw Error("give one review: postern " + syntax.usage);
  std::vector<std::string> known;
  for (const Review::Summary& review : Review::list()) known.push_back(review.id);
  return complete_id(ids[0], known, "review");
}

// For the sandbox in which git reads the review.
Options program_options(HostSettings& host) {
  Options options = host_options(host);
  std::erase_if(options, [](const Option& option) { return option.name != "bwrap" && option.name != "runsc"; });
  return options;
}

}  // namespace

int diff_command(const Arguments& arguments) {
  HostSettings host;
  PatchOptions options;
  Syntax syntax{"diff [OPTIONS] ID",
                "Shows what `postern apply` would do: first what would execute on the host, then the commits, then "
                "the files as git shows them.",
                {switch_option("stat", "Shows how much each file has changed, and not how", options.is_summary),
                 switch_option("all", "Also shows the files that git ignores", options.shows_ignored)}};
  syntax.add(program_options(host));
  Review review{review_in(syntax, arguments), Review::Access::read};
  ReviewSandbox sandbox{host};
  const ReviewPlan plan = plan_review(review, &sandbox);
  const Patch patch = make_patch(review, plan.parts.at(0), plan.autorun_files(), options);
  print(describe_plan(plan) + describe_left_out(patch));
  print(patch_for_terminal(patch.text, ::isatty(STDOUT_FILENO) == 1 && variable("NO_COLOR").empty()));
  return 0;
}

int apply_command(const Arguments& arguments) {
  HostSettings host;
  bool overwrites = false;
  bool skips = false;
  std::string branch;
  Syntax syntax{
      "apply [OPTIONS] ID",
      "Brings a review's files and commits to the project, and ends the review. If you have changed the same "
      "things, "
      "it changes nothing and exits 1.",
      {text_option("branch", "NAME",
                   "Brings only the commits, as a new branch for you to merge, and keeps the review", branch),
       switch_option("skip-conflicts", "Leaves what you have changed too as it is, and keeps the review", skips),
       switch_option("overwrite", "Replaces what you have changed too", overwrites)}};
  syntax.add(program_options(host));
  const std::string id = review_in(syntax, arguments);
  if (static_cast<int>(overwrites) + static_cast<int>(skips) + static_cast<int>(!branch.empty()) > 1)
    throw Error("give only one of --branch, --skip-conflicts and --overwrite");
  Review review{id, Review::Access::change};
  ReviewSandbox sandbox{host};
  clear_interrupted_git(review.folder());
  ReviewPlan plan = plan_review(review, &sandbox, AskGit::twice);
  if (!branch.empty()) {
    apply_as_branch(review, sandbox, plan, branch);
    print(describe_autorun_files(plan));
    say("the review's commits are on the branch " + branch + "; what it has not committed stays in the review");
    return 0;
  }

  const std::vector<std::string> conflicts = overwrites ? std::vector<std::string>{} : plan.conflicts();
  if (!conflicts.empty() && !skips) {
    say("nothing is applied, since these have changed on the host too:");
    for (const std::string& conflict : conflicts) say("  " + conflict);
    say("--branch NAME brings only the commits, --skip-conflicts all but these, and --overwrite everything");
    return 1;
  }
  if (skips) drop_conflicts(plan);
  apply_plan(review, sandbox, plan);
  print(describe_plan(plan, true));
  for (const std::string& conflict : conflicts) say("skipped " + conflict + ", which stays in the review");
  const bool has_more_work = std::ranges::any_of(plan.left_behind, &LeftBehind::is_work);
  if (conflicts.empty() && !has_more_work) review.discard();
  say("applied the review " + id + " to " + review.project());
  if (has_more_work)
    say("the review stays, since it has work that was left behind; continue it with `postern run --project . "
        "--review --id " +
        id + "`, or discard it");
  return 0;
}

int discard_command(const Arguments& arguments) {
  const std::string id = review_in({"discard ID", "Throws a review away. The project stays as it is."}, arguments);
  Review::discard(id);
  say("discarded the review " + id);
  return 0;
}

}  // namespace postern
