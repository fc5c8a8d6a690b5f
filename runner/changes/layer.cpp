#include "runner/changes/layer.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <set>

#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/guards/live_stage.hpp"
#include "runner/view/guards.hpp"

namespace postern {
namespace {

constexpr size_t compared_at_once = size_t{1} << 20;

// The kernel marks a removal with the device 0:0.
Entry entry_at(const Fd& folder, const std::string& name) {
  const auto status = folder ? stat_at(name, AT_SYMLINK_NOFOLLOW, folder.get()) : std::nullopt;
  if (!status || (S_ISCHR(status->st_mode) && status->st_rdev == 0)) return {};
  return {status->st_mode, status->st_size, status->st_ino, time_of(status->st_ctim).time_since_epoch().count()};
}

// It was removed and made again, or renamed into place, and so shows nothing of the host's.
bool is_opaque(const Fd& folder) {
  char value = 0;
  const ssize_t size = ::fgetxattr(folder.get(), opaque_attribute, &value, 1);
  if (size < 0 && errno != ENODATA && errno != ENOTSUP) throw_errno("inspect a folder of the review");
  return value == 'y';
}

int64_t time_modified(const Fd& folder) {
  return time_of(stat_at("", AT_EMPTY_PATH, folder.get()).value().st_mtim).time_since_epoch().count();
}

std::vector<FolderEntry> entries_of(const Fd& folder, const std::string& path) {
  return folder ? list_opened_folder(folder, path) : std::vector<FolderEntry>{};
}

class Scan {
 public:
  Scan(ReviewLayer& layer, Removals removals) : layer_(layer), removals_(removals) {}

  // NOLINTNEXTLINE(misc-no-recursion): at most max_share_depth deep.
  void visit(const Fd& host, const Fd& upper, const std::string& path, bool hides_host, size_t depth) {
    const std::vector<FolderEntry> on_host = entries_of(host, path);
    std::vector<FolderEntry> in_review = entries_of(upper, path);
    std::set<std::string> names;
    for (const FolderEntry& entry : in_review) names.insert(entry.name);
    for (const FolderEntry& entry : on_host) {
      if (hides_host && !entry.name.starts_with(draft_prefix)) names.insert(entry.name);
    }
    in_review.insert(in_review.end(), on_host.begin(), on_host.end());
    note_git_folder(path, static_cast<bool>(host), is_git_folder(on_host), is_git_folder(in_review));

    for (const std::string& name : names) {
      Touched touched{join_path(path, name), entry_at(host, name), entry_at(upper, name)};
      if (removals_ == Removals::pipes && S_ISFIFO(touched.review.mode)) touched.review = {};
      if (!touched.host && !touched.review) continue;
      refuse_past_limits(touched.path, depth);
      Fd hosts = touched.host.is_folder() ? open_beneath(host, name, O_RDONLY | O_DIRECTORY) : Fd{};
      const Fd ours = touched.review.is_folder() ? open_beneath(upper, name, O_RDONLY | O_DIRECTORY) : Fd{};
      touched.is_mount_point = hosts && is_mount_point(hosts);
      if (touched.is_mount_point) hosts.reset();
      touched.hides_host = hides_host || !ours || is_opaque(ours);
      if (hosts) touched.host_modified = time_modified(hosts);
      layer_.touched.push_back(touched);
      if (hosts || ours) visit(hosts, ours, touched.path, touched.hides_host, depth + 1);
    }
  }

 private:
  void note_git_folder(const std::string& path, bool is_on_host, bool was_repository, bool may_be_repository) {
    if (was_repository) {
      layer_.git_folders[path] = GitFolder::on_host;
    } else if (may_be_repository || is_dot_git(name_of(path))) {
      layer_.git_folders[path] = is_on_host ? GitFolder::disguised : GitFolder::created;
    }
  }

  void refuse_past_limits(const std::string& path, size_t depth) const {
    const std::string advice = "; remove it in a run that continues the review, or discard the review";
    if (depth > max_share_depth || path.size() >= PATH_MAX)
      throw Error(printable(path, 100) + " is nested more than 256 deep, or its path is too long" + advice);
    if (layer_.touched.size() == ReviewLayer::max_paths)
      throw Error("the review has over 5,000,000 paths" + advice);
  }

  ReviewLayer& layer_;
  Removals removals_;
};

}  // namespace

ReviewLayer::ReviewLayer(std::string host_folder, const std::string& layer_folder, Removals removals)
    : folder(std::move(host_folder)),
      host(open_beneath(open_file("/", O_PATH), folder, O_RDONLY | O_DIRECTORY)),
      upper(open_file(layer_folder + "/upper", O_RDONLY | O_DIRECTORY)) {
  Scan{*this, removals}.visit(host, upper, "", false, 0);
}

std::string read_content(const Fd& side, const std::string& path, const Entry& entry, size_t limit) {
  if (S_ISREG(entry.mode))
    return read_opened_file(open_beneath(side, path, O_RDONLY | O_NONBLOCK).get(), path, limit);
  std::array<char, PATH_MAX> target{};
  const Fd link = open_beneath(side, path, O_PATH | O_NOFOLLOW);
  return {target.data(),
          static_cast<size_t>(checked(::readlinkat(link.get(), "", target.data(), target.size()), "read", path))};
}

Fd open_beneath_layer(const Fd& lower, const std::string& name, const Fd& upper) {
  if (!entry_at(lower, name).is_folder() || (upper && is_opaque(upper))) return {};
  return open_beneath(lower, name, O_RDONLY | O_DIRECTORY);
}

bool has_same_content(const ReviewLayer& layer, const Touched& touched) {
  if (touched.host.size != touched.review.size) return false;
  if (S_ISLNK(touched.host.mode)) {
    return read_content(layer.host, touched.path, touched.host, PATH_MAX) ==
           read_content(layer.upper, touched.path, touched.review, PATH_MAX);
  }
  const Fd hosts = open_beneath(layer.host, touched.path, O_RDONLY | O_NONBLOCK);
  const Fd ours = open_beneath(layer.upper, touched.path, O_RDONLY | O_NONBLOCK);
  const auto next_piece = [&](const Fd& file) {
    std::string piece(std::min<size_t>(compared_at_once, touched.host.size), '\0');
    piece.resize(checked(::read(file.get(), piece.data(), piece.size()), "read", touched.path));
    return piece;
  };
  for (std::string piece; !(piece = next_piece(hosts)).empty();) {
    if (piece != next_piece(ours)) return false;
  }
  return true;
}

bool is_dot_git(std::string_view name) { return equal_ignoring_case(name, ".git"); }

}  // namespace postern
