#include "runner/inside/shell/download.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <map>
#include <memory>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/shell/walk.hpp"

namespace postern::shell {
namespace {

constexpr size_t max_listed_entries = 100'000;

void put(std::string_view bytes) {
  if (!write_all(STDOUT_FILENO, bytes)) throw_errno("write");
}

struct OpenFile {
  OpenFile(const char* path, std::string shown_as)
      : name(std::move(shown_as)), fd(::open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)) {
    if (!fd || ::fstat(fd.get(), &status) != 0) throw_errno("read", name);
    if (!S_ISREG(status.st_mode)) throw Refusal(ErrorCode::bad_request, "path: " + quote(name) + " is not a file");
  }

  // Passes on what it held when it was opened, so a file that grows meanwhile still comes to an end.
  void copy(uint64_t most, const std::function<void(std::string_view)>& take) const {
    std::string bytes;
    for (uint64_t left = std::min<uint64_t>(status.st_size, most); left > 0; left -= bytes.size()) {
      bytes.clear();
      if (!read_some(fd.get(), bytes) && errno != 0) throw_errno("read", name);
      if (bytes.empty())
        throw Refusal(ErrorCode::path_conflict, "path: " + quote(name) + " shrank while it was read");
      bytes.resize(std::min<uint64_t>(bytes.size(), left));
      take(bytes);
    }
  }

  std::string name;
  Fd fd;
  struct stat status {};
};

// Adds up the holes in the files of one download.
class HoleCounter {
 public:
  HoleCounter(const std::string& path, uint64_t most) : most_(most) {
    struct statvfs disk {};
    if (::statvfs(path.c_str(), &disk) == 0 && disk.f_blocks != 0)
      disk_bytes_used_ = (disk.f_blocks - disk.f_bfree) * disk.f_frsize;
  }

  void add(const struct stat& status, const std::string& name) {
    if (status.st_nlink > 1 && !linked_.insert(status.st_ino).second) return;
    // gVisor calls every byte allocated. But no more can be than the filesystem has in use.
    const uint64_t data =
        std::min({static_cast<uint64_t>(status.st_size), allocated_bytes(status), disk_bytes_used_ - data_});
    data_ += data;
    holes_ += status.st_size - data;
    if (holes_ <= most_) return;
    throw Refusal(ErrorCode::too_large, "path: with the sparse file " + quote(name) +
                                            ", the download has more than " + std::to_string(most_) +
                                            " bytes of holes");
  }

 private:
  uint64_t most_;
  uint64_t disk_bytes_used_ = UINT64_MAX;
  uint64_t data_ = 0;
  uint64_t holes_ = 0;
  std::set<ino_t> linked_;
};

void require_readable(const FTSENT& entry) {
  if (entry.fts_errno != 0) throw SystemError(std::string("read ") + entry.fts_path, entry.fts_errno);
  if (entry.fts_info == FTS_F) checked(::access(entry.fts_accpath, R_OK), "read", entry.fts_path);
}

// Writes GNU tar's format, which keeps names as the bytes that they are.
class TarWriter {
 public:
  TarWriter() : archive_(::archive_write_new()) {
    if (!archive_) throw Error("cannot set up libarchive");
    require(::archive_write_set_format_gnutar(archive_.get()));
    // Tar stops reading at the end marker, so padding after it could fail `curl | tar -x` with a broken pipe.
    require(::archive_write_set_bytes_in_last_block(archive_.get(), 1));
    require(::archive_write_open_fd(archive_.get(), STDOUT_FILENO));
  }
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter() { ::archive_write_fail(archive_.get()); }  // Otherwise freeing it would add the end marker.

  void add(const FTSENT& entry) {
    require_readable(entry);
    if (S_ISSOCK(entry.fts_statp->st_mode)) return;  // The format has no place for one.
    std::optional<OpenFile> file;
    if (entry.fts_info == FTS_F) file.emplace(entry.fts_accpath, entry.fts_path);
    const struct stat& status = file ? file->status : *entry.fts_statp;
    const std::unique_ptr<archive_entry, FreeWith<archive_entry_free>> member{::archive_entry_new()};
    ::archive_entry_copy_stat(member.get(), &status);
    ::archive_entry_copy_pathname(member.get(), entry.fts_path);
    if (S_ISLNK(status.st_mode)) {
      std::array<char, PATH_MAX + 1> target{};
      checked(::readlink(entry.fts_accpath, target.data(), PATH_MAX), "read", entry.fts_path);
      ::archive_entry_copy_symlink(member.get(), target.data());
    }
    if (file && status.st_nlink > 1) {
      if (const auto [first, is_new] = first_names_.emplace(status.st_ino, entry.fts_path); !is_new) {
        ::archive_entry_copy_hardlink(member.get(), first->second.c_str());
        file.reset();
      }
    }
    require(::archive_write_header(archive_.get(), member.get()));
    if (!file) return;
    file->copy(UINT64_MAX, [&](std::string_view bytes) {
      require(::archive_write_data(archive_.get(), bytes.data(), bytes.size()));
    });
  }

  void finish() { require(::archive_write_close(archive_.get())); }

 private:
  void require(la_ssize_t state) const {
    if (state >= ARCHIVE_OK) return;
    const char* cause = ::archive_error_string(archive_.get());
    throw Error(std::string("cannot write the archive: ") + (cause != nullptr ? cause : "libarchive failed"));
  }

  std::unique_ptr<archive, FreeWith<archive_write_free>> archive_;
  std::map<ino_t, std::string> first_names_;  // Of files that have several.
};

}  // namespace

void send_part_of_file(const std::string& path, uint64_t from, uint64_t most) {
  const OpenFile file{path.c_str(), path};
  const auto size = static_cast<uint64_t>(file.status.st_size);
  from = std::min(from, size);
  checked(::lseek(file.fd.get(), static_cast<off_t>(from), SEEK_SET), "read", path);
  file.copy(std::min(most, size - from), put);
}

void send_file(const std::string& path, uint64_t max_hole_bytes) {
  const OpenFile file{path.c_str(), path};
  HoleCounter{path, max_hole_bytes}.add(file.status, path);
  put("file\n");
  file.copy(UINT64_MAX, put);
}

void send_archive(const std::string& folder, uint64_t max_hole_bytes) {
  HoleCounter holes{folder, max_hole_bytes};
  walk_tree(folder, [&](const FTSENT& entry) {
    require_readable(entry);
    if (entry.fts_info == FTS_F) holes.add(*entry.fts_statp, entry.fts_path);
  });
  put("tar\n");
  TarWriter writer;
  walk_tree(folder, [&](const FTSENT& entry) { writer.add(entry); });
  writer.finish();
}

void send_listing(const std::string& folder) {
  std::vector<std::string> names = list_folder(folder);
  if (names.size() > max_listed_entries)
    throw Refusal(ErrorCode::too_large, "the folder has more than 100,000 entries; fetch it as a tar archive");
  std::ranges::sort(names);
  std::vector<std::string> entries;
  for (const std::string& name : names) {
    struct stat status {};
    if (::lstat((folder + '/' + name).c_str(), &status) != 0) {
      if (errno == ENOENT) continue;
      throw_errno("list", folder);
    }
    const char* special = S_ISLNK(status.st_mode) ? "link" : "other";
    const char* type = S_ISREG(status.st_mode) ? "file" : (S_ISDIR(status.st_mode) ? "folder" : special);
    entries.push_back(R"({"name":)" + json_string(name) + R"(,"type":")" + type + R"(","size":)" +
                      std::to_string(status.st_size) + '}');
  }
  put("list\n{\"entries\":[" + join(entries, ",") + "]}\n");
}

}  // namespace postern::shell
