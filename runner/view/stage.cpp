#include "runner/view/stage.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/view/covers.hpp"
#include "runner/view/mounts.hpp"

namespace postern {
namespace {

// Room for sandbox-init, /etc and mount points. It is read-only before the workload starts.
constexpr uint64_t frame_bytes = uint64_t{64} << 20;
constexpr uint64_t frame_inodes = 65536;

uint64_t mount_id(const Fd& file) {
  struct statx status {};
  checked(::statx(file.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status), "inspect a mount");
  return status.stx_mnt_id;
}

// Under root, the workload is a user who owns nothing. In the caller's folders it stands in for the
// owner, unless what is open to everyone is enough.
void let_workload_in(const Fd& mounts, const View::Mount& mount, bool is_workspace, uid_t host_user) {
  const struct stat status = status_of(mounts);
  const mode_t reading = S_IROTH | ((status.st_mode & S_IXUSR) != 0 ? S_IXOTH : 0);
  const auto is_open_for = [&](mode_t access) { return (status.st_mode & access) == access; };
  const bool needs_no_owner = !mount.writable && is_open_for(reading);
  // Git takes no workspace from another owner.
  if (status.st_uid == host_user || (needs_no_owner && !is_workspace)) return;
  try {
    swap_owner(mounts, status.st_uid, status.st_gid, host_user);
  } catch (const SystemError& error) {
    if (needs_no_owner || is_open_for(reading | S_IWOTH)) return;
    throw Error(fmt::format(
        "{}; use a folder on a filesystem that can (ext4, XFS, btrfs), or run as its owner and not as root",
        error.what()));
  }
}

class Stage {
 public:
  explicit Stage(std::optional<uid_t> host_user)
      : host_user_(host_user), base_(make_tmpfs(frame_bytes, frame_inodes)) {
    attach_mount(base_, open_file(parent_of(staged_root), O_PATH));
    root_ = mount_tmpfs(base_, name_of(staged_root), frame_bytes, frame_inodes);
    trail_.push_back({"", duplicate(root_.get()), status_of(root_).st_dev});
    checked(::mkdirat(base_.get(), "no-folder", 0), "create a folder to hide others with");
    checked(::mknodat(base_.get(), "no-file", S_IFREG, 0), "create a file to hide others with");
    for (const char* path : {"/proc", "/dev", "/run"}) mount_point(path, true);
  }

  void add_scratch(const std::vector<std::string>& paths, const Limits& limits) {
    const Fd scratch = mount_tmpfs(base_, "scratch", limits.disk_or_default(), limits.inodes());
    int number = 0;
    for (const std::string& path : paths) {
      const std::string name = std::to_string(number++);
      checked(::mkdirat(scratch.get(), name.c_str(), path == sandbox_home ? 0700 : 01777), "create", path);
      const Fd folder = open_beneath(scratch, name);
      hand_over(folder);
      attach_mount(clone_mounts(folder, true), mount_point(path, true));
    }
  }

  void add_workspace(const Limits& limits) {
    hand_over(mount_tmpfs(root_, name_of(sandbox_workspace), limits.disk_or_default(), limits.inodes()));
  }

  // bubblewrap could make these, but reads the whole table of mounts again for each.
  void add_devices(const Fd& host_root) {
    for (const char* path : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"})
      attach_mount(clone_device(open_beneath(host_root, real_path(path))), mount_point(path, false));
    attach_mount(make_devpts(), mount_point("/dev/pts", true));
    for (const View::Link& link : {View::Link{"/dev/ptmx", "pts/ptmx"},
                                   {"/dev/fd", "/proc/self/fd"},
                                   {"/dev/stdin", "/proc/self/fd/0"},
                                   {"/dev/stdout", "/proc/self/fd/1"},
                                   {"/dev/stderr", "/proc/self/fd/2"},
                                   {"/dev/core", "/proc/kcore"}})
      add(link);
  }

  // Nothing can be made in /etc afterwards, so its mount points come first.
  void put_beneath_etc(const Fd& folder, const std::vector<View::Mount>& mounts, const std::vector<Fd>& sources) {
    for (size_t i = 0; i < mounts.size(); ++i) {
      if (is_within(mounts[i].path, "/etc")) mount_point(mounts[i].path, S_ISDIR(status_of(sources[i]).st_mode));
    }
    const Fd etc = mount_point("/etc", true);
    try {
      attach_mount(merge_folders(etc, folder), etc);
    } catch (const SystemError&) {
      // The kernel has no overlayfs, or does not take the cache's filesystem for a layer.
      using enum std::filesystem::copy_options;
      std::filesystem::copy(path_of_descriptor(folder) + '/', path_of_descriptor(etc) + '/',
                            recursive | skip_existing | copy_symlinks);
    }
  }

  void add(const View::File& file) {
    const Fd& folder = folder_of(file.path).fd;
    const Fd made{checked(
        ::openat(folder.get(), name_of(file.path).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.mode),
        "create", file.path)};
    if (!write_all(made.get(), file.bytes())) throw_errno("write", file.path);
  }

  void add(const View::Link& link) {
    const Fd& folder = folder_of(link.path).fd;
    const std::string name = name_of(link.path);
    checked(::symlinkat(link.target.c_str(), folder.get(), name.c_str()), "create", link.path);
    hand_over(folder,
              name.c_str());  // Git takes no repository by another user's link, nor does the kernel in /tmp.
  }

  void add(const View::Mount& mount, Fd mounts) {
    attach_mount(mounts, mount_point(mount.path, S_ISDIR(status_of(mounts).st_mode)));
    if (mount.path == sandbox_home) lasting_home_ = mount_id(mounts);
    if (!mount.immovable.empty()) mounts = pin_beneath_copy(mount, mounts);
    for (const Guard& guard : mount.guards) {
      try {
        add_guard(guard, join_path(mount.path, guard.path), open_beneath(mounts, guard.path));
      } catch (const SystemError& error) {
        // Sockets come and go, and a layer may have something else in the place of a folder.
        const bool is_gone = mount.layer.empty() ? error.number() == ENOENT : means_absent(error.number());
        if (!is_gone || guard.kind != Guard::Kind::hidden) throw;
      }
    }
  }

  // An older kernel takes only an attached mount for the lower part.
  Fd overlay(const View::Mount& mount, const Fd& lower, const Fd& layer) {
    const std::string name = "lower-" + std::to_string(layer.get());
    checked(::mkdirat(base_.get(), name.c_str(), 0700), "create", name);
    attach_mount(lower, open_beneath(base_, name));
    return make_overlay(lower, layer, mount.writable);
  }

  void seal() const {
    make_read_only(root_);
    pass_on_later_mounts(root_);
  }

 private:
  struct Place {
    std::string name;
    Fd fd;
    dev_t device = 0;
  };

  Fd mount_tmpfs(const Fd& parent, const std::string& name, uint64_t bytes, uint64_t inodes) {
    checked(::mkdirat(parent.get(), name.c_str(), 0755), "create", name);
    Fd tmpfs = make_tmpfs(bytes, inodes);
    attach_mount(tmpfs, open_beneath(parent, name));
    own_devices_.insert(status_of(tmpfs).st_dev);
    return tmpfs;
  }

  void hand_over(const Fd& folder, const char* name = "") const {
    if (host_user_)
      checked(::fchownat(folder.get(), name, *host_user_, *host_user_, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW),
              "hand a folder to the workload");
  }

  // Opens `name` in `folder`, on the way to `path`. What is missing is made, but never in a folder of the caller's.
  Place enter(const Place& folder, const std::string& name, bool is_folder, const std::string& path) const {
    bool is_new = false;
    if (own_devices_.contains(folder.device) || (lasting_home_ && mount_id(folder.fd) == lasting_home_)) {
      is_new = (is_folder ? ::mkdirat(folder.fd.get(), name.c_str(), 0755)
                          : ::mknodat(folder.fd.get(), name.c_str(), S_IFREG | 0444, 0)) == 0;
      if (!is_new && errno != EEXIST) throw_errno("create", path);
    }
    Fd opened = open_beneath(folder.fd, name);
    if (is_new && folder.device != trail_.front().device) hand_over(opened);
    const dev_t device = is_new ? folder.device : status_of(opened).st_dev;
    return {name, std::move(opened), device};
  }

  // The folder that holds `path` in the sandbox's root.
  const Place& folder_of(const std::string& path) {
    const std::vector<std::string_view> names = split(path, "/");
    size_t depth = 1;
    while (depth < std::min(names.size(), trail_.size()) && trail_[depth].name == names[depth - 1]) ++depth;
    trail_.resize(depth);
    for (; depth < names.size(); ++depth)
      trail_.push_back(enter(trail_.back(), std::string(names[depth - 1]), true, path));
    return trail_.back();
  }

  Fd mount_point(const std::string& path, bool is_folder) {
    const std::vector<std::string_view> names = split(path, "/");
    if (names.empty()) throw Error("nothing can be mounted on the sandbox's root");
    return enter(folder_of(path), std::string(names.back()), is_folder, path).fd;
  }

  // The kernel lets nobody rename or remove what is a mount point anywhere in the namespace. So the pins go on
  // `mounts`, and a copy without them on top, which this returns. Files can then still be moved into and out of a
  // pinned folder, which they could not if it were a mount of its own.
  static Fd pin_beneath_copy(const View::Mount& mount, const Fd& mounts) {
    Fd copy = clone_mounts(mounts, mount.writable);
    for (const std::string& path : mount.immovable) {
      try {
        const Fd folder = open_beneath(mounts, parent_of(path));
        const Fd target{
            checked(::openat(folder.get(), name_of(path).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), "open", path)};
        attach_mount(clone_mounts(target, false), target);
      } catch (const SystemError& error) {
        if (mount.layer.empty() || !means_absent(error.number())) throw;
      }
    }
    attach_mount(copy, mounts);
    return copy;
  }

  void add_guard(const Guard& guard, const std::string& path, const Fd& target) const {
    if (guard.kind != Guard::Kind::hidden)
      return attach_mount(clone_mounts(target, guard.kind == Guard::Kind::pinned), target);
    const bool is_folder = S_ISDIR(status_of(target).st_mode);
    std::string cover = is_folder ? "no-folder" : "no-file";
    if (guard.subject == Guard::Subject::hidden_path) make_cover(base_, cover = cover_name(path), guard, is_folder);
    attach_mount(clone_mounts(open_beneath(base_, cover), false), target);
  }

  std::optional<uid_t> host_user_;
  Fd base_;
  Fd root_;
  std::set<dev_t> own_devices_;
  std::optional<uint64_t> lasting_home_;  // Its mount. The caller's own home may have the same path.
  // The folders from the root down to the one last used. None of them has been covered since it was opened, as a
  // mount goes on what `mount_point` has just returned, or on a folder that is new.
  std::vector<Place> trail_;
};

template <typename Step>
void naming(const View::Mount& mount, const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    throw Error(fmt::format("cannot share {}: {}", quote(mount.source), error.what()));
  }
}

}  // namespace

void stage_view(const View& view, const Limits& limits, std::optional<uid_t> host_user) {
  enter_private_mount_namespace();
  const mode_t callers_mask = ::umask(0);

  std::vector<Fd> sources;  // Taken first, since the stage covers a part of the host.
  std::vector<Fd> layers;
  const Fd host_root = open_file("/", O_PATH);
  for (const View::Mount& mount : view.mounts) {
    naming(mount, [&] {
      sources.push_back(clone_mounts(open_beneath(host_root, mount.source), mount.writable));
      if (host_user && mount.is_callers)
        let_workload_in(sources.back(), mount, mount.path == view.workspace_path, *host_user);
      layers.push_back(mount.layer.empty() ? Fd{} : open_file(mount.layer, O_PATH));
    });
  }

  // It is opened anew, since a layer must be of this namespace.
  const Fd beneath_etc = view.beneath_etc ? open_file(view.beneath_etc->path + "/etc", O_PATH | O_DIRECTORY) : Fd{};

  Stage stage{host_user};
  if (view.has_devices) stage.add_devices(host_root);
  stage.add_scratch(view.scratch, limits);
  if (view.workspace_is_tmpfs) stage.add_workspace(limits);
  for (const View::File& file : view.files) stage.add(file);
  for (const View::Link& link : view.links) stage.add(link);
  if (beneath_etc) stage.put_beneath_etc(beneath_etc, view.mounts, sources);
  for (size_t i = 0; i < sources.size(); ++i)
    naming(view.mounts[i], [&] {
      stage.add(view.mounts[i],
                layers[i] ? stage.overlay(view.mounts[i], sources[i], layers[i]) : std::move(sources[i]));
    });
  stage.seal();
  ::umask(callers_mask);
}

}  // namespace postern
