#include "runner/view/shared_copies.hpp"

#include <sys/statvfs.h>

#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"
#include "runner/inside/protocol/init.hpp"

namespace postern {
namespace {

// The evidence names the built-in programs, so a copy that anything has touched is written again.
std::string store(const View::File& program, const std::string& folder) {
  std::string copy = folder + '/' + name_of(program.path);
  static std::mutex writing;
  static std::map<std::string, std::optional<FileStamp>> written;
  const std::lock_guard lock{writing};
  if (const std::optional<FileStamp> found = stamp_of(copy); !found || found != written[copy]) {
    replace_file(copy, program.built_in, program.mode);
    written[copy] = stamp_of(copy);
  }
  return copy;
}

bool allows_programs(const std::string& folder) {
  struct statvfs disk {};
  return ::statvfs(folder.c_str(), &disk) == 0 && (disk.f_flag & ST_NOEXEC) == 0;
}

}  // namespace

std::string prepare_shared_copies(const std::string& folder) {
  try {
    if (exists(folder)) remove_tree(folder);
    make_folder(folder, 0700);
    return allows_programs(folder) ? real_path(folder) : "";
  } catch (const Error&) {
    return {};  // The disk is full, which is no reason to refuse every run.
  }
}

void mount_cached_init(View& view, const std::string& copy) {
  if (!allows_programs(copy)) return;
  std::erase_if(view.files, [](const View::File& file) { return file.path == init::program_path; });
  view.mounts.push_back({real_path(copy) + init::program_path, init::program_path});
}

void mount_shared_copies(View& view, const std::string& folder) {
  std::erase_if(view.files, [&](const View::File& file) {
    if (file.built_in.empty()) return false;
    try {
      view.mounts.push_back({store(file, folder), file.path});
      return true;
    } catch (const SystemError&) {
      return false;
    }
  });
}

}  // namespace postern
