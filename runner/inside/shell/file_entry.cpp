#include "runner/inside/shell/file_entry.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace postern::shell {

std::optional<std::string> describe_entry(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    throw_errno("read", path);
  }
  const char* special = S_ISLNK(status.st_mode) ? "link" : "other";
  const char* type = S_ISREG(status.st_mode) ? "file" : (S_ISDIR(status.st_mode) ? "folder" : special);
  std::string json = R"({"name":)" + json_string(name_of(path)) + R"(,"path":)" + json_string(path) +
                     R"(,"type":")" + type + R"(","size":)" + std::to_string(status.st_size) + R"(,"mode":)" +
                     std::to_string(status.st_mode & 0777) + R"(,"modified":)" + std::to_string(status.st_mtime) +
                     R"(,"isOwn":)" + (status.st_uid == ::getuid() ? "true" : "false");
  if (S_ISLNK(status.st_mode)) {
    std::string target(PATH_MAX, '\0');
    target.resize(std::max<ssize_t>(::readlink(path.c_str(), target.data(), target.size()), 0));
    json += R"(,"target":)" + json_string(target);
  }
  return json + '}';
}

bool is_folder(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

void print_line(const std::string& line) {
  if (!write_all(STDOUT_FILENO, line + '\n')) throw_errno("write");
}

}  // namespace postern::shell
