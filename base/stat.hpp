#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/fd.hpp"

// A look at a file has three results: it is there, it is not, or the look failed. A protection must not be left out
// because the third was taken for the second.

namespace postern {

// Whether this error of a look says that no such file is within our reach.
inline bool means_absent(int error) {
  return error == ENOENT || error == ENOTDIR || error == EACCES || error == ELOOP || error == ENAMETOOLONG;
}

// fstatat(2). Nothing if the file is absent; throws if that cannot be told.
inline std::optional<struct stat> stat_at(const std::string& path, int flags, int folder = AT_FDCWD) {
  struct stat status {};
  if (::fstatat(folder, path.c_str(), &status, flags) == 0) return status;
  if (!means_absent(errno)) throw_errno("inspect", path);
  return std::nullopt;
}

// A link to a folder is none.
inline bool is_folder(const std::string& path) {
  const std::optional<struct stat> status = stat_at(path, AT_SYMLINK_NOFOLLOW);
  return status && S_ISDIR(status->st_mode);
}

inline struct stat status_of(const Fd& file) {
  struct stat status {};
  checked(::fstat(file.get(), &status), "inspect an open file");
  return status;
}

inline std::chrono::system_clock::time_point time_of(const timespec& time) {
  return std::chrono::system_clock::time_point{std::chrono::seconds{time.tv_sec} +
                                               std::chrono::nanoseconds{time.tv_nsec}};
}

}  // namespace postern
