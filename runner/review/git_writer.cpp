#include "runner/review/git_writer.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/review/git_state.hpp"

// The note has its version and the paths of the locks, each ending in a NUL, then another NUL, and then the
// command's input. Git has it as its standard input, so it stays locked for as long as git lives.

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view note_version = "postern-git-command 1";
constexpr auto writer_exit_timeout = 1min;

// A lock that was written later than this after the note is taken for somebody else's.
constexpr auto max_time_to_lock = 10s;

std::string note_in(const std::string& review_folder) { return review_folder + "/git-command"; }

void remove_file(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) throw_errno("remove", path);
}

}  // namespace

void GitWriter::change_refs(const Git::Arguments& arguments, const std::vector<std::string>& names,
                            std::string_view input) const {
  const std::string common = common_folder_of(git_folder_);
  std::vector<std::string> locks{git_folder_ + "/HEAD.lock", git_folder_ + "/reftable/tables.list.lock",
                                 common + "/reftable/tables.list.lock", common + "/packed-refs.lock",
                                 common + "/packed-refs.new"};
  // The names are the workload's, and git has not checked them yet.
  for (const std::string& name : names) {
    if (name.find("..") == std::string::npos) locks.push_back(join({common, name + ".lock"}, "/"));
  }
  run(arguments, locks, input);
}

void GitWriter::change_index(const Git::Arguments& arguments, std::string_view input) const {
  run(arguments, {git_folder_ + "/index.lock"}, input);
}

void GitWriter::change_config(const Git::Arguments& arguments) const {
  run(arguments, {common_folder_of(git_folder_) + "/config.lock"}, {});
}

void GitWriter::run(const Git::Arguments& arguments, const std::vector<std::string>& locks,
                    std::string_view input) const {
  std::string head = std::string(note_version) + '\0';
  for (const std::string& lock : locks) {
    if (!stat_at(lock, AT_SYMLINK_NOFOLLOW)) head += lock + '\0';  // One that is there already is not ours.
  }
  head += '\0';
  const std::string path = note_in(review_folder_);
  try {
    const Fd note = open_file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    checked(::flock(note.get(), LOCK_EX), "lock", path);
    if (!write_all(note.get(), head) || !write_all(note.get(), input)) throw_errno("write", path);
    checked(::lseek(note.get(), static_cast<off_t>(head.size()), SEEK_SET), "read", path);
    git_.run_on(arguments, note);
  } catch (const Git::Failure&) {
    remove_file(path);  // It has removed its own locks, and may have failed over another's.
    throw;
  } catch (const Error&) {
    clear_interrupted_git(review_folder_);
    throw;
  }
  remove_file(path);
}

void clear_interrupted_git(const std::string& review_folder) {
  const std::string path = note_in(review_folder);
  if (!stat_at(path, 0)) return;
  const Fd note = open_file(path, O_RDONLY);
  for (const Deadline deadline = Clock::now() + writer_exit_timeout; ::flock(note.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (Clock::now() >= deadline) throw Error("a git that an earlier apply has started is still running");
    std::this_thread::sleep_for(10ms);
  }
  const std::string text = read_opened_file(note.get(), path, 2 * Git::max_output_bytes);
  // Without the end of the list, git was never started.
  if (const size_t end = text.find(std::string(2, '\0')); end != std::string::npos) {
    std::string_view locks = std::string_view{text}.substr(0, end);
    const bool is_known = take_until(locks, '\0') == note_version;
    for (const std::string_view lock : is_known ? split_at_nuls(locks) : std::vector<std::string_view>{}) {
      const std::optional<struct stat> status = stat_at(std::string(lock), AT_SYMLINK_NOFOLLOW);
      if (status && time_of(status->st_ctim) < stamp_of(note).modified + max_time_to_lock)
        remove_file(std::string(lock));
    }
  }
  remove_file(path);
}

}  // namespace postern
