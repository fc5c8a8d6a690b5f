#include "runner/container/common/workspace_copy.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/changes/file_writer.hpp"
#include "runner/changes/git_files.hpp"
#include "runner/changes/merge.hpp"
#include "runner/project/own_folders.hpp"
#include "runner/view/mounts.hpp"

namespace postern {
namespace {

constexpr std::string_view staging_prefix = ".incoming-";
constexpr const char* git_settings_path = "/sandbox/gitconfig";
constexpr int folder_flags = O_RDONLY | O_DIRECTORY;

// Several runs may share a named workspace, and none is to see half of another's changes.
Fd lock_folder(const std::string& path, int how) {
  Fd folder = open_file(path, folder_flags);
  checked(::flock(folder.get(), how), "lock", path);
  return folder;
}

void add_note(std::vector<std::string>& notes, std::string note) {
  if (notes.size() < GuardReport::max_notes) notes.push_back(std::move(note));
}

}  // namespace

WorkspaceCopy::WorkspaceCopy(RunSpec& spec) : id_(spec.id), spec_(spec.sandbox) {
  refusing_as(ErrorCode::bad_request, [&] {
    folder_ = real_path(spec_.workspace);
    open_file(folder_, folder_flags);
    if (const auto layer = spec_.layers.find(folder_); layer != spec_.layers.end()) layer_ = layer->second;
    for (const Share& share : spec_.shares) {
      if (!share.writable && is_within(real_path(share.path), folder_))
        throw Error("--ro cannot protect " + quote(share.path) + " in a workspace that is copied");
    }
    for (const HiddenPath& hidden : spec_.hidden) {
      if (is_within(folder_, hidden.path))
        throw Error(quote(folder_) + " cannot be shared, since " + quote(hidden.path) + " is hidden");
      if (is_within(hidden.path, folder_)) hidden_.insert(path_within(hidden.path, folder_));
    }
    std::string parent = spec_.workspace_is_managed ? parent_of(folder_) : layer_;
    if (parent.empty()) make_folders(parent = state_folder() + "/changes", 0700);
    sweep_leftovers(parent, staging_prefix, [](const ClaimedFolder& left) { remove_tree(left.path); });
    staging_ = claim_folder(parent, staging_prefix, 0700);
  });
  auto [ours, theirs] = make_socket_pair();
  channel_ = Channel{std::move(ours)};
  containers_end_ = std::move(theirs);
  spec.sandbox.workspace.clear();
}

WorkspaceCopy::~WorkspaceCopy() {
  try {
    if (exists(staging_.path)) remove_tree(staging_.path);
  } catch (const Error&) {
    // The next run sweeps it.
  }
}

// /workspace is root's, and each file has a new inode.
View::File WorkspaceCopy::git_settings() const {
  return {git_settings_path,
          "[include]\n\tpath = /etc/gitconfig\n[safe]\n\tdirectory = *\n"
          "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n" +
              spec_.git_config};
}

ProcessSpec WorkspaceCopy::adapt(ProcessSpec process) const {
  if (is_within(process.folder, folder_))
    process.folder = join_path(sandbox_workspace, path_within(process.folder, folder_));
  process.environment.emplace("GIT_CONFIG_SYSTEM", git_settings_path);
  return process;
}

// NOLINTNEXTLINE(misc-no-recursion): at most transfer::max_depth deep.
void WorkspaceCopy::send_folder(transfer::Sender& sender, const Fd& lower, const Fd& upper, const std::string& path,
                                size_t depth) const {
  if (depth > transfer::max_depth) throw Error(printable(path, 100) + " is nested more than 256 deep");
  std::map<std::string, const Fd*> sides;
  for (const Fd* side : {&lower, &upper}) {
    for (FolderEntry& entry : *side ? list_opened_folder(*side, path) : std::vector<FolderEntry>{})
      sides[std::move(entry.name)] = side;
  }
  for (const auto& [name, side] : sides) {
    const std::string within = join_path(path, name);
    const auto status = stat_at(name, AT_SYMLINK_NOFOLLOW, side->get());
    if (!status || hidden_.contains(within)) continue;
    sender.add(*side, name, within, *status);
    if (!S_ISDIR(status->st_mode)) continue;
    const Fd ours = side == &upper ? open_beneath(upper, name, folder_flags) : Fd{};
    send_folder(sender, open_beneath_layer(lower, name, ours), ours, within, depth + 1);
  }
}

void WorkspaceCopy::copy_in(uint64_t room) {
  room_ = room;
  began_ = std::chrono::system_clock::now();
  try {
    const Fd lower = spec_.workspace_is_managed ? lock_folder(folder_, LOCK_SH) : open_file(folder_, folder_flags);
    transfer::Sender sender{channel_};
    send_folder(sender, lower, layer_.empty() ? Fd{} : open_file(layer_ + "/upper", folder_flags), "", 0);
    sender.finish();
  } catch (const Error& error) {
    const std::string problem = std::string("the workspace cannot be copied in: ") + error.what();
    if (problem.find("No space left") == std::string::npos) throw Error(problem);
    throw Refusal(ErrorCode::limit_unavailable,
                  fmt::format("{}; it has {} MiB of room, so raise --disk and --memory, or leave something out "
                              "with --hide",
                              problem, room >> 20));
  }
}

void WorkspaceCopy::receive_changes(std::vector<std::string>& notes) {
  const auto is_wanted = [&](const transfer::Entry& entry) {
    for (size_t end = 0; end != std::string::npos && !hidden_.empty();) {
      end = entry.path.find('/', end + 1);
      if (hidden_.contains(entry.path.substr(0, end))) return false;
    }
    const auto next = hidden_.upper_bound(entry.path + '/');
    if (entry.kind == transfer::Kind::folder || next == hidden_.end() || !is_within(*next, entry.path)) return true;
    add_note(notes, "not removed, since it holds something hidden: " + printable(entry.path));
    return false;
  };
  try {
    make_folder(staging_.path + "/upper", 0700);
    transfer::receive(channel_, open_file(staging_.path + "/upper", folder_flags), 4 * room_, is_wanted);
  } catch (const Error& error) {
    channel_.close();
    throw Refusal(ErrorCode::container_lost,
                  std::string("the changes were not copied back, so the workspace is as it was: ") + error.what());
  }
}

// Until all is written, the changes have a name that no sweep takes.
void WorkspaceCopy::write_to_callers_folder(std::vector<std::string>& notes) {
  const std::string kept = fmt::format("{}/{}-{}", parent_of(staging_.path), id_, random_id());
  checked(::rename(staging_.path.c_str(), kept.c_str()), "keep", kept);
  std::vector<std::string> conflicts;
  try {
    const ReviewLayer layer{folder_, kept, Removals::pipes};
    Originals originals;
    note_originals(layer, began_.time_since_epoch().count(), originals);
    FolderFacts facts = facts_of_work_tree(folder_);
    facts.takes_repository_files = true;
    for (const std::string& file : spec_.guarded_files) {
      if (exists(file) && is_within(real_path(file), folder_))
        facts.own_files.insert(path_within(real_path(file), folder_));
    }
    SortedChanges sorted = sort_changes(layer, find_file_changes(layer, originals, false), facts);
    for (const LeftBehind& left : sorted.left_behind)
      add_note(notes, fmt::format("not copied back: {}: {}", left.what, left.why));
    for (const FileChange& change : sorted.files) {
      if (change.is_conflict && conflicts.size() < 10) conflicts.push_back(printable(change.path));
    }
    drop_conflicts(sorted.files);
    write_changes(layer, sorted.files, id_);
    if (!conflicts.empty())
      throw Error("these have changed here too, and stay as they are: " + join(conflicts, ", "));
    if (std::ranges::none_of(sorted.left_behind, &LeftBehind::is_work)) return remove_tree(kept);
    notes.push_back("the run's own versions are in " + kept + "/upper");
  } catch (const Error& error) {
    throw Refusal(ErrorCode::path_conflict,
                  fmt::format("{}; the run's own versions are in {}/upper", error.what(), kept));
  }
}

void WorkspaceCopy::copy_back(std::vector<std::string>& notes) {
  receive_changes(notes);
  refusing_as(ErrorCode::run_failed, [&] {
    const Fd changes = open_file(staging_.path + "/upper", folder_flags);
    if (!layer_.empty())
      return merge_changes(changes, open_file(layer_ + "/upper", folder_flags), open_file(folder_, folder_flags));
    if (spec_.workspace_is_managed) return merge_changes(changes, lock_folder(folder_, LOCK_EX), {});
    write_to_callers_folder(notes);
  });
}

}  // namespace postern
