#include "runner/project/tracked_files.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <thread>

#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/project/git.hpp"
#include "runner/project/hiding.hpp"
#include "runner/view/mounts.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {
namespace {

Git::Arguments with_paths(Git::Arguments arguments, const std::vector<std::string>& paths) {
  arguments.emplace_back("--");
  for (const std::string& path : paths) arguments.push_back(":(literal)" + path);
  return arguments;
}

// Their paths are relative to the work tree.
std::vector<HiddenPath::StandIn> read_index(const Git& git, const std::vector<std::string>& paths) {
  static const RE2 entry{
      R"((\d+) \w+ (\d)\t([^\x00]*)\x00(?:.*\n)*?  mtime: (\d+):.*\n(?:.*\n)*?  size: (\d+).*\n)", RE2::Latin1};
  const std::string listing = git.try_to_run(with_paths({"ls-files", "-z", "--stage", "--debug"}, paths), {}).text;
  re2::StringPiece rest{listing};
  std::vector<HiddenPath::StandIn> tracked;
  HiddenPath::StandIn next;
  for (int stage = 0;
       RE2::Consume(&rest, entry, RE2::Octal(&next.mode), &stage, &next.path, &next.modified, &next.size);) {
    if (stage == 0 && (!S_ISLNK(next.mode) || (next.size > 0 && next.size < PATH_MAX))) tracked.push_back(next);
  }
  return tracked;
}

// Git does not trust the size and time of a file that is as new as its index, and would try to read it. So the
// index is refreshed once that second has passed, as `git status` would do.
void outdate_by_index(const std::string& work_tree, const Git& git, time_t newest) {
  const std::optional<std::string> index = git.ask({"rev-parse", "--git-path", "index"});
  const auto status =
      index ? stat_at(index->starts_with('/') ? *index : work_tree + '/' + *index, 0) : std::nullopt;
  if (!status || status->st_mtime != newest) return;
  // That reads the work tree, and so would run any filter that the repository's own configuration names.
  const std::string names =
      git.try_to_run({"config", "--show-scope", "--name-only", "--get-regexp", "^filter\\."}, {}).text;
  for (const std::string_view line : split(names, "\n")) {
    if (!line.starts_with("global") && !line.starts_with("system")) return;
  }
  const auto next_second = std::chrono::system_clock::from_time_t(newest + 1) + std::chrono::milliseconds{20};
  std::this_thread::sleep_until(
      std::min(next_second, std::chrono::system_clock::now() + std::chrono::milliseconds{1020}));
  git.ask({"update-index", "-q", "--ignore-submodules", "--refresh", "--force-write-index"});
}

}  // namespace

HiddenInGit::HiddenInGit(SandboxSpec& spec) {
  const std::vector<std::string> shared = spec.hidden.empty() ? std::vector<std::string>{} : shared_paths(spec);
  std::map<std::string, std::vector<HiddenPath*>> by_work_tree;
  for (HiddenPath& hidden : spec.hidden) {
    std::string above = parent_of(hidden.path);
    while (above != "/" && is_within_any(above, shared) && !exists(above + "/.git")) above = parent_of(above);
    if (!is_within_any(above, shared)) continue;
    spec.ignored_by_git.push_back(path_within(hidden.path, above));
    by_work_tree[above].push_back(&hidden);
  }
  for (const auto& [work_tree, hidden] : by_work_tree) {
    if (HostGit::is_installed()) look_into(work_tree, hidden);
  }
}

void HiddenInGit::look_into(const std::string& work_tree, const std::vector<HiddenPath*>& hidden) {
  std::vector<std::string> paths;
  paths.reserve(hidden.size());
  for (const HiddenPath* each : hidden) paths.push_back(path_within(each->path, work_tree));
  const HostGit git{work_tree};
  time_t newest = 0;
  for (HiddenPath::StandIn& tracked : read_index(git, paths)) {
    const std::string path = join_path(work_tree, tracked.path);
    const auto holds_it = [&](const HiddenPath* each) { return is_within(path, each->path); };
    const auto owner = std::ranges::find_if(hidden, holds_it);
    if (owner == hidden.end()) continue;
    if (++stand_ins_ > max_stand_ins) throw Error("--hide matches more than 20,000 files that git tracks");
    newest = std::max(newest, tracked.modified);
    tracked.path = path_within(path, (*owner)->path);
    (*owner)->stand_ins.push_back(std::move(tracked));
    known_.insert((*owner)->path);
  }
  if (newest != 0) outdate_by_index(work_tree, git, newest);

  std::erase_if(paths, [&](const std::string& path) { return known_.contains(join_path(work_tree, path)); });
  if (paths.empty()) return;
  const Fd null = open_file("/dev/null", O_RDWR);
  Fd output = memory_file("");
  const Git::Arguments log{"log",         "--all", "--reflog",     "--full-history", "--root",   "--diff-filter=A",
                           "--name-only", "-z",    "--no-renames", "--no-follow",    "--format="};
  Child child = git.start(with_paths(log, paths), null, output, null);
  searches_.push_back({work_tree, std::move(paths), std::move(child), std::move(output)});
}

std::vector<std::string> HiddenInGit::take_known_to_git(Deadline deadline) {
  searches_.remove_if([&](Search& search) {
    if (!search.git.wait(deadline)) return false;
    const std::string found = read_file(path_of_descriptor(search.output), Git::max_output_bytes);
    for (const std::string_view file : split_at_nuls(found)) {
      for (const std::string& path : search.paths) {
        if (is_within(file, path)) known_.insert(join_path(search.work_tree, path));
      }
    }
    return true;
  });
  const std::set<std::string> known = std::exchange(known_, {});
  return {known.begin(), known.end()};
}

}  // namespace postern
