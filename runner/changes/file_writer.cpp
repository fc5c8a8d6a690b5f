#include "runner/changes/file_writer.hpp"

#include <sys/sendfile.h>
#include <unistd.h>

#include <cstdio>
#include <set>

#include "base/file.hpp"
#include "base/privilege.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/view/mounts.hpp"

namespace postern {
namespace {

// Holes stay holes, so a file takes no more of the disk than it has in the review.
void copy_content(const Fd& from, const Fd& to, const std::string& path) {
  for (off_t at = 0; (at = ::lseek(from.get(), at, SEEK_DATA)) >= 0;) {
    const off_t end = checked(::lseek(from.get(), at, SEEK_HOLE), "read", path);
    checked(::lseek(to.get(), at, SEEK_SET), "write", path);
    while (at < end) {
      if (checked(::sendfile(to.get(), from.get(), &at, end - at), "write", path) == 0)
        throw Error(path + " has shrunk");
    }
  }
  if (errno != ENXIO) throw_errno("read", path);
  checked(::ftruncate(to.get(), stamp_of(from).size), "write", path);
}

class FileWriter {
 public:
  FileWriter(const ReviewLayer& layer, const std::string& id)
      : layer_(layer),
        draft_(std::string(draft_prefix) + id),
        owner_(stat_at("", AT_EMPTY_PATH, layer.host.get()).value()) {}

  // One that is replaced by its own kind needs no removal.
  void remove(const FileChange& change) const {
    if (!change.host || (change.review && change.review.is_folder() == change.host.is_folder())) return;
    const int flags = change.host.is_folder() ? AT_REMOVEDIR : 0;
    if (::unlinkat(folder_of(change).get(), name_of(change.path).c_str(), flags) != 0 && errno != ENOENT)
      throw_errno("remove", printable(change.path));
  }

  // It is complete before it gets its name. The draft's name is always the same, so a crash leaves none for good.
  void write(const FileChange& change) const {
    if (!change.review) return;
    const Fd folder = folder_of(change);
    const mode_t mode = change.review.mode & 0777;
    if (change.review.is_folder() && change.host.is_folder()) {
      const Fd same = open_beneath(layer_.host, change.path, O_RDONLY | O_DIRECTORY);
      checked(::fchmod(same.get(), mode | (change.host.mode & 07000)), "set the mode of", printable(change.path));
      return;
    }
    remove_draft(folder);
    try {
      write_through_draft(change, folder, mode);
    } catch (const Error&) {
      remove_draft(folder);  // It may be what has filled the disk.
      throw;
    }
  }

 private:
  void remove_draft(const Fd& folder) const {
    for (const int flags : {0, AT_REMOVEDIR}) ::unlinkat(folder.get(), draft_.c_str(), flags);
  }

  void write_through_draft(const FileChange& change, const Fd& folder, mode_t mode) const {
    const std::string path = printable(change.path);
    if (change.review.is_folder()) {
      checked(::mkdirat(folder.get(), draft_.c_str(), 0700), "create", path);
      const Fd made = open_beneath(folder, draft_, O_RDONLY | O_DIRECTORY);
      const mode_t inherited = stat_at("", AT_EMPTY_PATH, made.get()).value().st_mode & S_ISGID;
      checked(::fchmod(made.get(), mode | inherited), "create", path);
    } else if (S_ISLNK(change.review.mode)) {
      const std::string target = read_content(layer_.upper, change.path, change.review, 0);
      checked(::symlinkat(target.c_str(), folder.get(), draft_.c_str()), "create", path);
    } else {
      const Fd file{checked(::openat(folder.get(), draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                            "create", path)};
      if (change.content && !write_all(file.get(), *change.content)) throw_errno("write", path);
      if (!change.content) copy_content(open_beneath(layer_.upper, change.path, O_RDONLY | O_NONBLOCK), file, path);
      checked(::fchmod(file.get(), mode), "set the mode of", path);
    }
    if (is_host_root())
      checked(::fchownat(folder.get(), draft_.c_str(), owner_.st_uid, owner_.st_gid, AT_SYMLINK_NOFOLLOW),
              "hand over", path);
    checked(::renameat(folder.get(), draft_.c_str(), folder.get(), name_of(change.path).c_str()), "write", path);
  }

  Fd folder_of(const FileChange& change) const { return open_beneath(layer_.host, parent_of(change.path)); }

  const ReviewLayer& layer_;
  std::string draft_;
  struct stat owner_;
};

}  // namespace

void drop_conflicts(std::vector<FileChange>& changes) {
  std::set<std::string> conflicts;
  std::set<std::string> above_conflicts;
  for (const FileChange& change : changes) {
    if (!change.is_conflict) continue;
    conflicts.insert(change.path);
    for (std::string above = parent_of(change.path); above != "."; above = parent_of(above))
      above_conflicts.insert(above);
  }
  std::erase_if(changes, [&](const FileChange& change) {
    for (std::string path = change.path; path != "."; path = parent_of(path)) {
      if (conflicts.contains(path)) return true;
    }
    return !change.review.is_folder() && above_conflicts.contains(change.path);
  });
}

void write_changes(const ReviewLayer& layer, const std::vector<FileChange>& changes, const std::string& id) {
  const FileWriter writer{layer, id};
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) writer.remove(*change);
  for (const FileChange& change : changes) writer.write(change);
}

}  // namespace postern
