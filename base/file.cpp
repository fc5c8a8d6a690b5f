#include "base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "base/error.hpp"

namespace postern {
namespace {

FileStamp to_stamp(const struct stat& status) {
  const auto moment = [](const timespec& time) {
    return std::chrono::system_clock::time_point{std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec}};
  };
  return {status.st_dev, status.st_ino, status.st_size, S_ISREG(status.st_mode), moment(status.st_mtim), moment(status.st_ctim)};
}

}  // namespace

Fd open_file(const std::string& path, int flags, mode_t mode) {
  return Fd{checked(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode), "open", path)};
}

std::string read_file(const std::string& path, size_t limit) {
  return read_opened_file(open_file(path, O_RDONLY).get(), path, limit);
}

std::string read_opened_file(int fd, const std::string& path, size_t limit) {
  struct stat status {};
  checked(::fstat(fd, &status), "inspect", path);
  const auto stated_size = static_cast<size_t>(status.st_size);
  std::string bytes;
  if (stated_size <= limit) {
    bytes.reserve(stated_size);
    while (bytes.size() <= limit) {
      if (read_some(fd, bytes)) continue;
      if (errno != 0) throw_errno("read", path);
      return bytes;
    }
  }
  throw Error(path + " is larger than the limit of " + std::to_string(limit) + " bytes");
}

void write_setting(const std::string& path, std::string_view value) {
  if (!write_all(open_file(path, O_WRONLY).get(), value)) throw_errno("write", path);
}

void create_file(const std::string& path, std::string_view content, mode_t mode) {
  if (!write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode).get(), content)) throw_errno("write", path);
}

Fd memory_file(std::string_view content) {
  Fd file{checked(::memfd_create("postern", MFD_CLOEXEC), "create a file in memory")};
  if (!write_all(file.get(), content)) throw_errno("fill a file in memory");
  checked(::lseek(file.get(), 0, SEEK_SET), "rewind a file in memory");
  return file;
}

std::vector<std::string> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, FreeWith<::closedir>> folder{::opendir(path.c_str())};
  if (!folder) throw_errno("list", path);
  std::vector<std::string> names;
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(folder.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) throw_errno("list", path);
  return names;
}

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, FreeWith<::free>> resolved{::realpath(path.c_str(), nullptr)};
  if (!resolved) throw_errno("find", path);
  return resolved.get();
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return to_stamp(status);
}

FileStamp stamp_of(const Fd& file) {
  struct stat status {};
  checked(::fstat(file.get(), &status), "inspect an open file");
  return to_stamp(status);
}

}  // namespace postern
