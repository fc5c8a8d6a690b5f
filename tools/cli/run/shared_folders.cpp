#include "tools/cli/run/shared_folders.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runner/attest/attestation.hpp"
#include "runner/attest/review_digest.hpp"
#include "runner/project/autorun.hpp"
#include "runner/project/hiding.hpp"
#include "runner/project/own_folders.hpp"
#include "runner/review/plan.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_named_files = 100;

// The shallowest come first, so that a workload cannot push one out of the list with many that nobody would open.
std::string name_some(std::vector<std::string> paths) {
  std::ranges::stable_sort(paths, {}, [](const std::string& path) { return std::ranges::count(path, '/'); });
  const size_t more = paths.size() - std::min(paths.size(), max_named_files);
  paths.resize(paths.size() - more);
  for (std::string& path : paths) path = printable(path);
  return join(paths, ", ") + (more > 0 ? fmt::format(", and {} more", more) : "");
}

}  // namespace

SharedFolders::SharedFolders(RunOptions& options) : options_(options) {
  if (options.project) home_ = options.project->use_home();
  if (!options.is_review) return;
  validate(options.spec);
  const RuntimeKind runtime = runtime_of(options.host);  // Git will read the review in a sandbox on this machine.
  review_ = Review::for_run(options.spec.id, options.project->path(),
                            std::string(token(takes_image(runtime) ? RuntimeKind::bwrap : runtime)));
  review_->add_layers_to(options.spec.sandbox);
}

SharedFolders::~SharedFolders() {
  try {
    if (review_ && review_->is_new() && !has_started_) review_->discard();
  } catch (const Error&) {
    // `postern ps` lists it.
  }
}

void SharedFolders::prepare_launch() {
  SandboxSpec& sandbox = options_.spec.sandbox;
  sandbox.listings = std::make_shared<FolderListings>();
  // Any other run has to list the whole project anyway.
  hide_matches(sandbox, options_.hidden_patterns, review_ ? options_.project->listings_file() : "");
  if (!options_.attest_key_file.empty()) hide_own_file(sandbox, options_.attest_key_file);
  hidden_in_git_.emplace(sandbox);
  if (const auto& attestation = options_.spec.attestation) attestation->note_sandbox(sandbox);
  if (!takes_image(runtime_of(options_.host))) sandbox.etc_cache = cache_folder();
  hide_own_folders(sandbox);
  if (review_) review_->note_start_of_run(sandbox);
  launched_ = std::chrono::system_clock::now();
}

void SharedFolders::note_start() {
  has_started_ = true;
  warn_of_history(200ms);
}

void SharedFolders::warn_of_history(Clock::duration patience) {
  const std::vector<std::string> known = hidden_in_git_->take_known_to_git(Clock::now() + patience);
  if (!known.empty())
    remark("warning: hidden, but in git's history, where the workload can read it: " + name_some(known));
}

std::vector<std::string> SharedFolders::find_autorun_files(const std::string& folder) const {
  const bool is_workspace =
      exists(options_.spec.sandbox.workspace) && folder == real_path(options_.spec.sandbox.workspace);
  std::vector<std::string> found =
      find_changed_autorun_files(folder, launched_, is_workspace ? find_git_inputs(folder).hooks_folder : "",
                                 options_.spec.sandbox.listings.get());
  // Such a change is the caller's own: by `postern allow --save`, or with a note of its own.
  const std::vector<std::string>& guarded = options_.spec.sandbox.guarded_files;
  std::erase_if(found,
                [&](const std::string& path) { return std::ranges::count(guarded, join_path(folder, path)) != 0; });
  for (std::string& path : found) path = is_workspace ? path : join_path(folder, path);
  return found;
}

std::vector<std::string> SharedFolders::describe_review() {
  const ReviewPlan plan = plan_review(*review_, nullptr);
  const auto is_file = [](const FileChange& change) {
    return change.review ? !change.review.is_folder() : !change.host.is_folder();
  };
  const auto count = std::ranges::count_if(plan.parts.at(0).files, is_file);
  std::vector<std::string> notes;
  if (const std::set<std::string> autorun = plan.autorun_files(); !autorun.empty())
    notes.push_back("once the review is applied, tools on the host would execute: " +
                    name_some({autorun.begin(), autorun.end()}));
  notes.push_back(
      fmt::format("the review has {} changed file{}; see `postern diff {}`, then `apply` or `discard` it", count,
                  count == 1 ? "" : "s", review_->id()));
  return notes;
}

void SharedFolders::attest_review(Attestation& attestation) {
  try {
    boost::json::object digest = digest_review(*review_);
    digest["continued"] = !review_->is_new();
    attestation.note("review", std::move(digest));
  } catch (const Error& error) {
    attestation.note("reviewError", boost::json::object{{"message", error.what()}});
  }
}

void SharedFolders::note_end(RunResult& result) {
  if (!has_started_) return;
  warn_of_history(0s);
  if (review_ && options_.spec.attestation) attest_review(*options_.spec.attestation);
  const SandboxSpec& sandbox = options_.spec.sandbox;
  std::vector<Share> shares = sandbox.shares;
  shares.push_back({sandbox.workspace, true});
  try {
    std::set<std::string> changed;
    for (const Share& share : shares) {
      const std::string folder =
          share.writable && !share.path.empty() && exists(share.path + "/.") ? real_path(share.path) : "";
      const auto has_it = [&](const auto& layer) { return is_within(folder, layer.first); };
      if (folder.empty() || std::ranges::any_of(sandbox.layers, has_it)) continue;
      for (std::string& path : find_autorun_files(folder)) changed.insert(std::move(path));
    }
    if (!changed.empty())
      result.notes.push_back("changed, and an editor, agent or shell on the host would execute it: " +
                             name_some({changed.begin(), changed.end()}));
    // A client starts its MCP servers every time, whether or not it uses them.
    if (options_.spec.is_session && review_ && review_->is_new() && review_->has_empty_layers())
      std::exchange(review_, std::nullopt)->discard();
    for (std::string& note : review_ ? describe_review() : std::vector<std::string>{})
      result.notes.push_back(std::move(note));
  } catch (const Error& error) {
    result.notes.push_back(
        std::string("cannot tell whether the run has changed files that the host would execute: ") + error.what());
  }
}

}  // namespace postern
