#include "runner/view/mounts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"

namespace postern {
namespace {

void set_attributes(const Fd& mount, unsigned flags, mount_attr attributes, std::string_view action) {
  checked(::mount_setattr(mount.get(), "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes), action);
}

Fd make_filesystem(const char* type, std::initializer_list<std::pair<const char*, std::string>> settings,
                   unsigned flags) {
  const Fd context{checked(::fsopen(type, FSOPEN_CLOEXEC), "create a", type)};
  for (const auto& [key, value] : settings)
    checked(::fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0), "set a filesystem's", key);
  checked(::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "create a", type);
  return Fd{checked(::fsmount(context.get(), FSMOUNT_CLOEXEC, flags), "mount a", type)};
}

// Every other id stays itself: a file whose owner is not mapped cannot even be removed.
std::string swapping_map(uint64_t one, uint64_t other) {
  constexpr uint64_t id_count = 0xffffffff;
  const auto same = [](uint64_t from, uint64_t to) {
    return from < to ? fmt::format("{0} {0} {1}\n", from, to - from) : "";
  };
  if (one == other) return same(0, id_count);
  const auto [low, high] = std::minmax(one, other);
  return fmt::format("{0} {1} 1\n{1} {0} 1\n", low, high) + same(0, low) + same(low + 1, high) +
         same(high + 1, id_count);
}

Fd swapping_namespace(uid_t owner, gid_t group, uid_t stand_in) {
  std::pair<Channel, Channel> ends = Channel::make_pair();
  const Child holder = Child::fork([&] {
    ends.first.close();
    if (::unshare(CLONE_NEWUSER) == 0 && ends.second.send<Done>({})) ends.second.receive<Done>(no_deadline);
    return 0;
  });
  ends.second.close();
  if (!ends.first.receive<Done>(no_deadline)) throw Error("cannot create a user namespace for an id-mapped mount");
  const std::string folder = fmt::format("/proc/{}/", holder.pid());
  write_setting(folder + "uid_map", swapping_map(owner, stand_in));
  write_setting(folder + "gid_map", swapping_map(group, stand_in));
  return open_file(folder + "ns/user", O_RDONLY);
}

}  // namespace

void enter_private_mount_namespace() {
  checked(::unshare(CLONE_NEWNS), "create a mount namespace");
  checked(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private");
}

Fd open_beneath(const Fd& folder, const std::string& path, int flags) {
  const size_t start = path.find_first_not_of('/');
  if (start == std::string::npos) return duplicate(folder.get());
  open_how how{static_cast<uint64_t>(flags | O_CLOEXEC), 0, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH};
  return Fd{static_cast<int>(
      checked(::syscall(SYS_openat2, folder.get(), path.c_str() + start, &how, sizeof how), "open", path))};
}

std::string path_of_descriptor(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

Fd clone_mounts(const Fd& source, bool writable) {
  Fd mounts{
      checked(::open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE),
              "copy a mount")};
  const uint64_t flags = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY);
  set_attributes(mounts, AT_RECURSIVE, {flags, 0, 0, 0}, "restrict a mount");
  return mounts;
}

Fd clone_device(const Fd& device) {
  Fd mount{
      checked(::open_tree(device.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH), "copy a device")};
  set_attributes(mount, 0, {MOUNT_ATTR_NOSUID, 0, 0, 0}, "restrict a mount");
  return mount;
}

Fd make_devpts() {
  return make_filesystem("devpts", {{"ptmxmode", "0666"}, {"mode", "620"}}, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
}

Fd merge_folders(const Fd& above, const Fd& beneath) {
  return make_filesystem("overlay", {{"lowerdir", path_of_descriptor(above) + ':' + path_of_descriptor(beneath)}},
                         MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY);
}

Fd make_tmpfs(uint64_t bytes, uint64_t inodes) {
  return make_filesystem("tmpfs",
                         {{"size", std::to_string(bytes)}, {"nr_inodes", std::to_string(inodes)}, {"mode", "755"}},
                         MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

Fd make_overlay(const Fd& lower, const Fd& layer, bool writable) {
  const std::string action = "make a copy-on-write layer";
  const Fd context{checked(::fsopen("overlay", FSOPEN_CLOEXEC), action)};
  const auto set = [&](const char* key, const std::string& value) {
    checked(::fsconfig(context.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0), action);
  };
  const std::string upper = path_of_descriptor(layer) + "/upper";
  // One that is read-only leaves "work" alone, and so can be made while a writable one is in use.
  set("lowerdir", (writable ? "" : upper + ':') + path_of_descriptor(lower));
  if (writable) set("upperdir", upper);
  if (writable) set("workdir", path_of_descriptor(layer) + "/work");
  // With these, the layer holds whole files under their own names, and the lower folder may change between
  // runs, whatever the kernel's defaults are. userxattr turns redirect_dir off.
  for (const char* key : {"index", "metacopy", "xino"}) set(key, "off");
  checked(::fsconfig(context.get(), FSCONFIG_SET_FLAG, "userxattr", nullptr, 0), action);
  if (::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    throw Error(
        SystemError(action, errno).what() +
        std::string("; the folder must have no mount within it, and XDG_STATE_HOME must lie outside it, on a "
                    "local filesystem such as ext4, XFS or btrfs"));
  }
  return Fd{checked(::fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV), action)};
}

void attach_mount(const Fd& mount, const Fd& target) {
  checked(::move_mount(mount.get(), "", target.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
          "attach a mount");
}

void make_read_only(const Fd& mount) {
  set_attributes(mount, 0, {MOUNT_ATTR_RDONLY, 0, 0, 0}, "make a mount read-only");
}

void pass_on_later_mounts(const Fd& mounts) {
  set_attributes(mounts, AT_RECURSIVE, {0, 0, MS_SHARED, 0}, "let mounts spread to the sandbox");
}

void make_private(const Fd& mounts) {
  set_attributes(mounts, AT_RECURSIVE, {0, 0, MS_PRIVATE, 0}, "make a mount private");
}

void lift_restrictions(const Fd& mount) {
  set_attributes(mount, 0, {0, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, 0, 0}, "change a mount");
}

void swap_owner(const Fd& mounts, uid_t owner, gid_t group, uid_t stand_in) {
  const Fd space = swapping_namespace(owner, group, stand_in);
  set_attributes(mounts, AT_RECURSIVE, {MOUNT_ATTR_IDMAP, 0, 0, static_cast<uint64_t>(space.get())},
                 "make an id-mapped mount");
}

}  // namespace postern
