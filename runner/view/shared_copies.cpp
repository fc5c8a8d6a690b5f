#include "runner/view/shared_copies.hpp"

#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"

namespace postern {
namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t least_bytes_for_mount = 3 * page_bytes;

// What is mounted as one: a folder in /etc, or else a file.
std::string unit_of(const std::string& path) {
  return path.starts_with("/etc/") ? path.substr(0, path.find('/', std::string_view{"/etc/"}.size())) : path;
}

template <typename Entry>
std::vector<const Entry*> entries_in(const std::vector<Entry>& all, const std::string& unit) {
  std::vector<const Entry*> found;
  for (const Entry& entry : all) {
    if (is_within(entry.path, unit)) found.push_back(&entry);
  }
  return found;
}

// Gives the copy's path, or "" if the unit is small or is not the same in every sandbox. A copy is named for what
// it holds, since packages may be upgraded. The programs cannot change while we run.
std::string store(const View& view, const std::string& unit, const std::string& folder) {
  const auto files = entries_in(view.files, unit);
  const auto links = entries_in(view.links, unit);
  std::string description;
  size_t bytes = 0;
  for (const View::File* file : files) {
    if (!file->is_packaged && file->built_in.empty()) return {};
    description += fmt::format("{} {} {}\n", sha256(file->content), file->mode, file->path);
    bytes += std::max(file->bytes().size(), page_bytes);
  }
  if (bytes < least_bytes_for_mount || !entries_in(view.mounts, unit).empty()) return {};
  for (const View::Link* link : links) description += fmt::format("{}\n{}\n", link->path, link->target);

  const std::string root = folder + '/' + sha256(description);
  static std::mutex writing;
  const std::lock_guard lock{writing};
  if (exists(root)) return root + unit;
  const std::string draft = folder + "/draft";
  if (exists(draft)) remove_tree(draft);
  for (const View::File* file : files) {
    make_folders(parent_of(draft + file->path), 0755);
    create_file(draft + file->path, file->bytes(), file->mode);
  }
  for (const View::Link* link : links) {
    make_folders(parent_of(draft + link->path), 0755);
    checked(::symlink(link->target.c_str(), (draft + link->path).c_str()), "create", link->path);
  }
  checked(::rename(draft.c_str(), root.c_str()), "create", root);
  return root + unit;
}

}  // namespace

std::string prepare_shared_copies(const std::string& folder) {
  try {
    if (exists(folder)) remove_tree(folder);
    make_folder(folder, 0700);
    struct statvfs disk {};
    return ::statvfs(folder.c_str(), &disk) == 0 && (disk.f_flag & ST_NOEXEC) == 0 ? real_path(folder) : "";
  } catch (const Error&) {
    return {};  // The disk is full, which is no reason to refuse every run.
  }
}

void mount_shared_copies(View& view, const std::string& folder) {
  std::set<std::string> units;
  for (const View::File& file : view.files) units.insert(unit_of(file.path));
  try {
    for (const std::string& unit : units) {
      const std::string copy = store(view, unit, folder);
      if (copy.empty()) continue;
      const auto is_in_unit = [&](const auto& entry) { return is_within(entry.path, unit); };
      std::erase_if(view.files, is_in_unit);
      std::erase_if(view.links, is_in_unit);
      view.mounts.push_back({copy, unit});
    }
  } catch (const SystemError&) {
    // The sandbox has its own copy of the rest.
  }
}

}  // namespace postern
