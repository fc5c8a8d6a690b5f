#include "runner/view/repository.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

struct StandIn {
  std::string name;
  std::string_view content;
};

// libgit2 takes a commondir for relative only if it starts with "./" or "../". Older releases of ours wrote ".".
const StandIn old_commondir{"commondir", ".\n"};
const std::array<StandIn, 3> stand_ins{
    {{"commondir", "./\n"}, {"config", "# Empty.\n"}, {"config.worktree", "# Empty.\n"}}};

bool has(const Fd& folder, const std::string& name) {
  return stat_at(name, AT_SYMLINK_NOFOLLOW, folder.get()).has_value();
}

bool may_write_to(const Fd& folder) {
  return ::faccessat(folder.get(), ".", W_OK, AT_EACCESS) == 0 || (errno != EACCES && errno != EROFS);
}

// What we add to a repository belongs to the repository's owner.
void give_to_owner(const Fd& folder, const std::string& name) {
  struct stat status {};
  checked(::fstat(folder.get(), &status), "inspect the folder of", name);
  if (::geteuid() == 0)
    checked(::fchownat(folder.get(), name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW), "hand over",
            name);
}

// One that its owner has written to is the owner's.
void remove_if_unchanged(const Fd& folder, const StandIn& stand_in) {
  const Fd file{::openat(folder.get(), stand_in.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (file && read_up_to(file.get(), stand_in.content.size() + 1, Clock::now()) == stand_in.content)
    ::unlinkat(folder.get(), stand_in.name.c_str(), 0);
}

// It is complete before it has its name, since git may be looking.
void add_if_missing(const Fd& folder, const StandIn& stand_in) {
  const std::string& name = stand_in.name;
  if (has(folder, name)) return;
  const std::string draft = name + '.' + random_id();
  const Fd file{checked(::openat(folder.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644),
                        "guard a repository's", name)};
  if (write_all(file.get(), stand_in.content) && ::fchmod(file.get(), 0644) == 0) {
    give_to_owner(folder, draft);
    if (::renameat2(folder.get(), draft.c_str(), folder.get(), name.c_str(), RENAME_NOREPLACE) == 0) return;
  }
  const int error = errno;
  ::unlinkat(folder.get(), draft.c_str(), 0);
  if (error != EEXIST) throw SystemError("guard a repository's " + name, error);
}

// The last run to leave holds the lock alone for a moment.
void lock_shared(const Fd& folder, const std::string& path) {
  for (const Deadline deadline = Clock::now() + 2s; ::flock(folder.get(), LOCK_SH | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) throw_errno("lock", path);
    if (Clock::now() >= deadline) throw Error("cannot guard " + quote(path) + ": something holds a lock on it");
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace

Repository::Repository(Fd folder, std::string path, bool is_worktree_record)
    : folder_(std::move(folder)), path_(std::move(path)), had_head_(has(folder_, "HEAD")) {
  lock_shared(folder_, path_);
  if (!may_write_to(folder_)) return;
  if (is_worktree_record) {
    add_if_missing(folder_, stand_ins.back());
    return;
  }
  if (::mkdirat(folder_.get(), "hooks", 0755) == 0) {
    give_to_owner(folder_, "hooks");
  } else if (errno != EEXIST) {
    throw_errno("guard a repository's hooks");
  }
  remove_if_unchanged(folder_, old_commondir);
  for (const StandIn& stand_in : stand_ins) add_if_missing(folder_, stand_in);
}

Repository::~Repository() {
  if (!folder_ || ::flock(folder_.get(), LOCK_EX | LOCK_NB) != 0) return;
  for (const StandIn& stand_in : stand_ins) remove_if_unchanged(folder_, stand_in);
}

std::string Repository::describe_leftovers() const {
  if (!had_head_ || has(folder_, "HEAD") || !has(folder_, "commondir")) return {};
  return quote(path_) +
         " was deleted only in part, since git's configuration and hooks are guarded; delete the rest on the host, "
         "or pass --git-writable";
}

}  // namespace postern
