#include "runner/review/patch.hpp"

#include <fmt/format.h>

#include "base/claim.hpp"
#include "base/text.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {
namespace {

// The changed paths that the host's git ignores and does not track. A folder ends in a slash.
std::set<std::string> find_ignored(const ReviewPlan::Part& project) {
  const HostGit git{project.layer.folder};
  std::set<std::string> asked;
  for (const FileChange& change : project.files) {
    if (change.host.has_content() || change.review.has_content()) asked.insert(change.path);
    for (std::string above = parent_of(change.path); above != "." && asked.insert(above + '/').second;)
      above = parent_of(above);
  }
  std::string input;
  for (const std::string& path : asked) input += "./" + path + '\0';
  const std::string answer = git.try_to_run({"check-ignore", "--no-index", "-z", "--stdin"}, input).text;
  std::set<std::string> ignored;
  for (const std::string_view path : split_at_nuls(answer)) ignored.emplace(path.substr(2));
  const std::string tracked =
      ignored.empty() ? "" : git.try_to_run({"ls-files", "-z", "--recurse-submodules"}, {}).text;
  for (const std::string_view path : split_at_nuls(tracked)) ignored.erase(std::string(path));
  return ignored;
}

// The start of `path`, up to a .git in it. Empty if there is none.
std::string up_to_dot_git(const std::string& path) {
  for (const std::string_view name : split(path, "/")) {
    if (is_dot_git(name)) return path.substr(0, name.data() - path.data() + name.size() + 1);
  }
  return {};
}

std::string outermost_ignored(const std::string& path, const std::set<std::string>& ignored) {
  for (size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    if (ignored.contains(path.substr(0, end + 1))) return path.substr(0, end + 1);
  }
  return path;
}

// A commit with the changed files of one side, for `git fast-import`.
class Snapshot {
 public:
  Snapshot(const std::string& branch, const Fd& side)
      : side_(side), stream_("commit refs/heads/" + branch + "\ncommitter <> 0 +0000\ndata 0\n") {}

  void add(const std::string& path, const Entry& entry) {
    if (!entry.has_content()) return;
    const auto size = static_cast<size_t>(entry.size);
    const bool is_too_large = size > Patch::max_file_bytes || stream_.size() + size > Patch::max_total_bytes;
    const std::string content = is_too_large ? fmt::format("{}{} {}", '\0', size, entry.changed)
                                             : read_content(side_, path, entry, Patch::max_total_bytes);
    std::string quoted;
    for (const char c : path) quoted += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    const char* file_mode = (entry.mode & S_IXUSR) != 0 ? "100755" : "100644";
    stream_ += fmt::format("M {} inline \"{}\"\ndata {}\n{}\n", S_ISLNK(entry.mode) ? "120000" : file_mode, quoted,
                           content.size(), content);
  }

  const std::string& stream() const { return stream_; }

 private:
  const Fd& side_;
  std::string stream_;
};

std::string order_of(const std::set<std::string>& first) {
  std::string globs;
  for (const std::string& path : first) {
    for (const char c : path) globs += is_alphanumeric(c) || c == '/' || c == '.' ? c : '?';
    globs += '\n';
  }
  return globs;
}

}  // namespace

Patch make_patch(const Review& review, const ReviewPlan::Part& project, const std::set<std::string>& first,
                 const PatchOptions& options) {
  Patch patch;
  const std::set<std::string> ignored = options.shows_ignored ? std::set<std::string>{} : find_ignored(project);
  Snapshot before{"before", project.layer.host};
  Snapshot after{"after", project.layer.upper};
  for (const FileChange& change : project.files) {
    if (!change.host.has_content() && !change.review.has_content()) continue;
    if (const std::string folder = up_to_dot_git(change.path); !folder.empty()) {
      ++patch.left_out[folder];
    } else if (ignored.contains(change.path) && !first.contains(change.path)) {
      ++patch.left_out[outermost_ignored(change.path, ignored)];
    } else {
      before.add(change.path, change.host);
      after.add(change.path, change.review);
    }
  }

  // A repository of our own, so that no attribute or setting of the workload's has a say in what is shown.
  const auto remove = [](const ClaimedFolder& folder) { remove_tree(folder.path); };
  sweep_leftovers(review.folder(), "patch-", remove);  // Of a diff that was killed.
  const ClaimedFolder scratch = claim_folder(review.folder(), "patch-", 0700);
  try {
    const HostGit git{scratch.path, "."};
    git.run({"init", "--quiet", "--bare", "--template="});
    git.run({"-c", "core.ignoreCase=false", "-c", "core.protectNTFS=false", "fast-import", "--quiet"},
            before.stream() + after.stream());
    create_file(scratch.path + "/order", order_of(first), 0600);
    patch.text = git.run({"diff-tree", "-r", "-M", "-Oorder", "--no-ext-diff", "--no-textconv",
                          options.is_summary ? "--stat" : "--patch", "before", "after"});
  } catch (const Error&) {
    remove(scratch);  // It may be what has filled the disk.
    throw;
  }
  remove(scratch);
  return patch;
}

}  // namespace postern
