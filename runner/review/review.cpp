#include "runner/review/review.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/claim.hpp"
#include "base/privilege.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/project/own_folders.hpp"
#include "runner/project/project_view.hpp"
#include "runner/project/stored_rows.hpp"
#include "runner/review/git_writer.hpp"
#include "runner/view/worktrees.hpp"

namespace postern {
namespace {

const std::string review_version = "postern-review 1";
constexpr std::string_view unfinished_prefix = ".unfinished-";  // No id begins so.
constexpr size_t max_config_bytes = size_t{16} << 20;

std::string reviews_folder() { return state_folder() + "/reviews"; }

std::string folder_of(const std::string& id) {
  std::string folder = reviews_folder() + '/' + id;
  if (!is_identifier(id) || !exists(folder)) throw Error("there is no review " + quote(id) + "; see `postern ps`");
  return folder;
}

Fd lock(const std::string& id) {
  Fd folder = open_file(folder_of(id), O_RDONLY | O_DIRECTORY);
  if (::flock(folder.get(), LOCK_EX | LOCK_NB) != 0)
    throw Error("the review " + id + " is in use; its run or apply must end first");
  return folder;
}

// It is gone at once, also if there is a crash before its files are.
void remove(const std::string& folder) {
  const std::string trash = reviews_folder() + '/' + std::string(unfinished_prefix) + random_id();
  checked(::rename(folder.c_str(), trash.c_str()), "remove", folder);
  remove_tree(trash);
  sweep_leftovers(reviews_folder(), unfinished_prefix, [](const ClaimedFolder& left) { remove_tree(left.path); });
}

void store(const ReviewRecord& record, const std::string& folder) {
  using std::to_string;
  std::vector<Row> rows{{"run", record.runtime, to_string(record.run_began), record.is_half_applied ? "1" : "0"},
                        {"git", record.git_folder, record.git.head, record.git.head_commit, record.git_config}};
  for (const auto& [name, object] : record.git.refs) rows.push_back({"ref", name, object});
  for (const std::string& path : record.own_files) rows.push_back({"own", path});
  for (size_t i = 0; i < record.folders.size(); ++i) {
    rows.push_back({"folder", record.folders[i]});
    for (const auto& [path, original] : record.originals[i]) {
      const Entry& entry = original.entry;
      rows.push_back({"original", path, original.is_known ? "1" : "0", to_string(entry.mode), to_string(entry.size),
                      to_string(entry.inode), to_string(entry.changed), original.digest});
    }
  }
  store_rows(folder + "/record", review_version, rows);
}

ReviewRecord load(const std::string& folder) try {
  ReviewRecord record;
  for (const Row& row : load_rows(folder + "/record", review_version)) {
    if (row[0] == "run") {
      record.runtime = row.at(1);
      record.run_began = std::stoll(row.at(2));
      record.is_half_applied = row.at(3) == "1";
    } else if (row[0] == "git") {
      std::tie(record.git_folder, record.git.head, record.git.head_commit, record.git_config) =
          std::tie(row.at(1), row.at(2), row.at(3), row.at(4));
    } else if (row[0] == "ref") {
      record.git.refs[row.at(1)] = row.at(2);
    } else if (row[0] == "own") {
      record.own_files.insert(row.at(1));
    } else if (row[0] == "folder") {
      record.folders.push_back(row.at(1));
      record.originals.emplace_back();
    } else {
      const Entry entry{static_cast<mode_t>(std::stoul(row.at(3))), std::stoll(row.at(4)), std::stoull(row.at(5)),
                        std::stoll(row.at(6))};
      record.originals.at(record.originals.size() - 1)[row.at(1)] = {row.at(2) == "1", entry, row.at(7)};
    }
  }
  return record;
} catch (const std::logic_error&) {
  throw Error(folder + "/record is damaged; the review's files are in " + folder + "/0/upper");
}

void note_repository(ReviewRecord& record) {
  const std::string& project = record.folders[0];
  const std::optional<std::string> pointer = read_pointer(AT_FDCWD, project + "/.git", "gitdir: ");
  const std::string named = resolve_text(project, pointer.value_or(".git"));
  if (!exists(named) || !HostGit::is_installed()) return;
  const std::string git_folder = real_path(named);
  if (!is_within(git_folder, record.folders.back())) return;
  const std::optional<GitState> state = read_git_state(HostGit{git_folder, "."});
  if (!state) return;
  record.git_folder = git_folder;
  record.git = *state;
  if (const std::string config = common_folder_of(git_folder) + "/config"; exists(config))
    record.git_config = read_file(config, max_config_bytes);
}

// The top of the upper folder gives its owner to the top of the project, as the workload sees that.
void make_layer(const std::string& layer) {
  const std::string upper = layer + "/upper";
  for (const std::string& folder : {layer, upper, layer + "/work"}) make_folder(folder, 0755);
  if (is_host_root())
    checked(::chown(upper.c_str(), workload_user_under_root, workload_user_under_root), "hand over", upper);
}

int64_t nanoseconds_now() { return std::chrono::system_clock::now().time_since_epoch().count(); }

// It gets its name only once it is complete. False if another has taken that meanwhile.
bool create(const std::string& folder, const std::string& project, const std::string& runtime) {
  make_folders(reviews_folder(), 0700);
  if (is_within(real_path(reviews_folder()), project))
    throw Error("a review cannot be kept within its own project; set XDG_STATE_HOME to a folder outside it");
  const ClaimedFolder draft = claim_folder(reviews_folder(), unfinished_prefix, 0700);
  ReviewRecord record;
  record.folders = {project};
  if (std::string repository = outside_repository(project); !repository.empty())
    record.folders.push_back(std::move(repository));
  record.originals.resize(record.folders.size());
  record.runtime = runtime;
  record.run_began = nanoseconds_now();
  note_repository(record);
  for (size_t i = 0; i < record.folders.size(); ++i) make_layer(draft.path + '/' + std::to_string(i));
  store(record, draft.path);
  if (::rename(draft.path.c_str(), folder.c_str()) == 0) return true;
  if (errno != ENOTEMPTY) throw_errno("create", folder);
  return false;
}

}  // namespace

std::vector<Review::Summary> Review::list() {
  std::vector<Summary> reviews;
  if (!exists(reviews_folder())) return reviews;
  for (const std::string& id : list_folder(reviews_folder())) {
    try {
      if (is_identifier(id)) reviews.push_back({id, load(reviews_folder() + '/' + id).folders.at(0)});
    } catch (const std::exception&) {
      if (exists(reviews_folder() + '/' + id)) reviews.push_back({id, {}});  // Opening it tells what is wrong.
    }
  }
  std::ranges::sort(reviews, {}, &Summary::id);
  return reviews;
}

Review Review::for_run(const std::string& id, const std::string& project, const std::string& runtime) {
  const std::string folder = reviews_folder() + '/' + id;
  const bool is_new = is_identifier(id) && !exists(folder) && create(folder, project, runtime);
  Review review{id, Access::change};
  if (review.project() != project)
    throw Error("the review " + id + " belongs to the project " + quote(review.project()));
  if (review.record_.is_half_applied)
    throw Error("the review " + id + " is half applied; run `postern apply " + id + "` again");
  review.is_new_ = is_new;
  return review;
}

Review::Review(std::string id, Access access)
    : id_(std::move(id)),
      folder_(folder_of(id_)),
      lock_(access == Access::change ? lock(id_) : Fd{}),
      record_(load(folder_)) {}

bool Review::has_empty_layers() const {
  for (size_t i = 0; i < record_.folders.size(); ++i) {
    if (!list_folder(layer_folder(i) + "/upper").empty()) return false;
  }
  return true;
}

void Review::add_layers_to(SandboxSpec& spec) const {
  for (size_t i = 0; i < record_.folders.size(); ++i) {
    const std::string& folder = record_.folders[i];
    spec.layers[folder] = real_path(layer_folder(i));
    // Each time, since a workload may have closed it. The mode of the project itself is never applied.
    const std::string upper = layer_folder(i) + "/upper";
    if (const auto status = stat_at(folder, 0))
      checked(::chmod(upper.c_str(), status->st_mode & 0777), "open", upper);
  }
}

std::vector<ReviewLayer> Review::read_layers() {
  std::vector<ReviewLayer> layers;
  bool has_news = false;
  for (size_t i = 0; i < record_.folders.size(); ++i) {
    layers.emplace_back(record_.folders[i], layer_folder(i));
    has_news |= note_originals(layers.back(), record_.run_began, record_.originals[i]);
  }
  if (has_news && lock_) store(record_, folder_);
  return layers;
}

void Review::note_start_of_run(const SandboxSpec& spec) {
  const size_t known_before = record_.own_files.size();
  for (const std::string& file : spec.guarded_files) {
    if (exists(file) && is_within(real_path(file), project()))
      record_.own_files.insert(path_within(real_path(file), project()));
  }
  try {
    if (!is_new_) read_layers();
    record_.run_began = nanoseconds_now();
  } catch (const Error&) {
    // This run may be meant to repair it. The earlier time stays, which can only make more conflicts.
  }
  if (!is_new_ || record_.own_files.size() > known_before) store(record_, folder_);
}

void Review::note_half_applied(bool is_half_applied) {
  record_.is_half_applied = is_half_applied;
  store(record_, folder_);
}

void Review::discard(const std::string& id) {
  const Fd held = lock(id);
  clear_interrupted_git(folder_of(id));
  remove(folder_of(id));
}

void Review::discard() { remove(folder_); }

}  // namespace postern
