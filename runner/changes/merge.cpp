#include "runner/changes/merge.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>

#include "base/file.hpp"
#include "base/privilege.hpp"
#include "base/stat.hpp"
#include "runner/changes/layer.hpp"
#include "runner/spec/spec.hpp"
#include "runner/view/mounts.hpp"

namespace postern {
namespace {

// Zero if there is nothing.
mode_t mode_at(const Fd& folder, const std::string& name) {
  const auto status = folder ? stat_at(name, AT_SYMLINK_NOFOLLOW, folder.get()) : std::nullopt;
  return status ? status->st_mode : 0;
}

void remove_at(const Fd& folder, const std::string& name) {
  if (S_ISDIR(mode_at(folder, name))) return remove_tree(path_of_descriptor(folder) + '/' + name);
  if (::unlinkat(folder.get(), name.c_str(), 0) != 0 && errno != ENOENT) throw_errno("remove", name);
}

Fd enter_folder(const Fd& into, const std::string& name, mode_t mode, const Fd& lower) {
  const mode_t before = mode_at(into, name);
  if (!S_ISDIR(before)) {
    remove_at(into, name);
    checked(::mkdirat(into.get(), name.c_str(), S_IRWXU), "create", name);
  }
  Fd folder = open_beneath(into, name, O_RDONLY | O_DIRECTORY);
  // What was there has hidden the lower folder, and that must not come back.
  if (before != 0 && !S_ISDIR(before) && S_ISDIR(mode_at(lower, name)))
    checked(::fsetxattr(folder.get(), opaque_attribute, "y", 1, 0), "create", name);
  checked(::fchmod(folder.get(), mode & 0777), "set the mode of", name);
  return folder;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): at most as deep as changes are received.
void merge_changes(const Fd& changes, const Fd& into, const Fd& lower) {
  for (const FolderEntry& entry : list_opened_folder(changes, "the changes")) {
    const std::string& name = entry.name;
    const mode_t mode = mode_at(changes, name);
    if (S_ISDIR(mode)) {
      const Fd folder = enter_folder(into, name, mode, lower);
      merge_changes(open_beneath(changes, name, O_RDONLY | O_DIRECTORY), folder,
                    open_beneath_layer(lower, name, lower ? folder : lower));
    } else if (S_ISFIFO(mode)) {
      remove_at(into, name);
      if (mode_at(lower, name) != 0) checked(::mknodat(into.get(), name.c_str(), S_IFCHR, 0), "remove", name);
      continue;
    } else {
      if (S_ISDIR(mode_at(into, name))) remove_at(into, name);
      checked(::renameat(changes.get(), name.c_str(), into.get(), name.c_str()), "write", name);
    }
    if (is_host_root())
      checked(::fchownat(into.get(), name.c_str(), workload_user_under_root, workload_user_under_root,
                         AT_SYMLINK_NOFOLLOW),
              "hand over", name);
  }
}

}  // namespace postern
