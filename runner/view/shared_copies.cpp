#include "runner/view/shared_copies.hpp"

#include <sys/statvfs.h>

#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"

namespace postern {
namespace {

// The programs cannot change while we run, so each is written once.
std::string store(const View::File& program, const std::string& folder) {
  std::string copy = folder + '/' + name_of(program.path);
  static std::mutex writing;
  const std::lock_guard lock{writing};
  if (!exists(copy)) replace_file(copy, program.built_in, program.mode);
  return copy;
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
