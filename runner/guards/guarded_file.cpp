#include "runner/guards/guarded_file.hpp"

#include <fcntl.h>
#include <sys/inotify.h>

#include "base/stat.hpp"
#include "base/text.hpp"
#include "base/watch.hpp"
#include "runner/view/worktrees.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;
using Subject = Guard::Subject;

constexpr int max_failed_guards = 100;  // Each is a mount on a file that was moved away in that moment.

Fd open_to_read(const Fd& file) { return open_file(path_of_descriptor(file), O_RDONLY | O_NONBLOCK); }

std::string content_of(const Fd& file) { return read_up_to(open_to_read(file).get(), GuardedFile::max_bytes + 1); }

bool has_content(Subject subject) { return subject == Subject::git_config || subject == Subject::git_pointer; }

Judgement judge_hooks(const Fd& folder) {
  for (const FolderEntry& hook : list_opened_folder(open_to_read(folder), "hooks")) {
    if (!hook.name.ends_with(".sample")) return {"it now holds " + quote(hook.name)};
  }
  return {};
}

Judgement judge_record(const Fd& folder, const IsSafePath& is_safe_path) {
  // Without a commondir or objects it is no repository, as when git is just removing it.
  const auto has = [&](const char* name) { return stat_at(name, AT_SYMLINK_NOFOLLOW, folder.get()).has_value(); };
  if (has("objects") || (read_pointer(folder.get(), "commondir") != "../.." && has("commondir")))
    return {"it now leads to another repository"};
  const Fd config{::openat(folder.get(), "config.worktree", O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  if (!config) return {};
  if (!S_ISREG(status_of(config).st_mode)) return {"its config.worktree is not a file"};
  return judge_git_config({}, content_of(config), is_safe_path);
}

}  // namespace

GuardedFile::GuardedFile(Location location, Subject subject, const LiveStage& stage, bool new_to_us)
    : location_(std::move(location)), name_(name_of(location_.host_path)), subject_(subject) {
  const Fd file = open();
  type_ = file ? status_of(file).st_mode & S_IFMT : 0;
  if (new_to_us) {
    type_ = S_IFDIR;
    has_changed_ = is_exposed_ = true;
    return;
  }
  if (!file || !stage.is_guarded(file))
    throw Error(quote(host_path()) + " changed while the sandbox was being built; try again");
  if (type_ != S_IFREG) return;
  if (has_content(subject_)) trusted_ = content_of(file);
  if (subject_ == Subject::own_file || subject_ == Subject::share) trusted_file_ = duplicate(file.get());
}

Fd GuardedFile::open() const {
  Fd file{::openat(location_.folder->get(), name_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  if (!file && errno != ENOENT) throw_errno("observe the guard on", host_path());
  return file;
}

// An editor either renames a finished file into place, or creates one and writes it once.
void GuardedFile::notice(uint32_t mask) {
  has_changed_ = true;
  judged_.reset();
  if ((mask & IN_MODIFY) != 0 && is_complete_and_bare_) had_second_writer_ = true;
  if ((mask & (IN_CREATE | IN_DELETE | IN_MOVE)) != 0) is_complete_and_bare_ = (mask & IN_MOVED_TO) != 0;
  if ((mask & IN_CREATE) != 0) is_being_created_ = true;
  if ((mask & IN_CLOSE_WRITE) != 0 && std::exchange(is_being_created_, false)) is_complete_and_bare_ = true;
  if (mask == IN_Q_OVERFLOW) had_second_writer_ = true;
}

void GuardedFile::put_guard_back(const LiveStage& stage) {
  if (!std::exchange(has_changed_, false) && !is_exposed_) return;
  const Fd file = open();
  if (!file) return note_absence();
  if (absent_since_ && Clock::now() > *absent_since_ + 1s) had_second_writer_ = true;  // Anyone may have made it.
  absent_since_.reset();
  if (stage.is_guarded(file)) {
    if (!is_exposed_ && has_content(subject_) && type_ == S_IFREG) trusted_ = content_of(file);
    return;
  }
  is_exposed_ = true;
  if (location_.watch < 0) had_second_writer_ = true;
  const mode_t mode = status_of(file).st_mode;
  is_gone_for_good_ = subject_ == Subject::setuid && (mode & (S_ISUID | S_ISGID)) == 0;
  if (is_gone_for_good_ || (mode & S_IFMT) != type_ || failed_guards_ > max_failed_guards) return;
  stage.guard(file);
  if (const Fd now = open(); (!now || !stage.is_guarded(now)) && status_of(file).st_nlink > 0) ++failed_guards_;
}

void GuardedFile::note_absence() {
  is_exposed_ = true;
  failing_since_.reset();
  if (!absent_since_) absent_since_ = Clock::now();
  const bool has_no_folder = status_of(*location_.folder).st_nlink == 0;
  is_gone_for_good_ = subject_ == Subject::setuid || subject_ == Subject::worktree_record ||
                      (has_no_folder && !location_.must_keep_path);
  if (has_no_folder && location_.must_keep_path && stat_at(host_path(), AT_SYMLINK_NOFOLLOW))
    judgement_ = {"its folder was removed and made again"};
}

const Judgement& GuardedFile::judge(const LiveStage& stage, const IsSafePath& is_safe_path) {
  const Fd file = is_exposed_ && !is_gone_for_good_ && judgement_.danger.empty() ? open() : Fd{};
  if (!file) return judgement_;
  const struct stat status = status_of(file);
  if ((status.st_mode & S_IFMT) != type_) return judgement_ = {"it is another kind of file now"};
  const bool is_guarded = stage.is_guarded(file);
  if (is_guarded) is_complete_and_bare_ = false;
  if (is_guarded && type_ == S_IFREG && judged_ == stamp_of(file)) return judgement_;

  std::string trouble = is_guarded ? "" : "its guard cannot be put back";
  const bool has_writer = type_ == S_IFREG && ask_lease(open_to_read(file).get()).value_or(false);
  if (has_writer) trouble = "something holds it open for writing";
  if (type_ == S_IFREG && status.st_nlink > 1) trouble = "it has a second name, by which it can be written";
  if (trouble.empty()) failing_since_.reset();
  if (!trouble.empty() && !failing_since_) failing_since_ = Clock::now();
  if (failing_since_ && Clock::now() >= *failing_since_ + timeout) return judgement_ = {trouble};
  if (has_writer) return judgement_;  // It may be half written.

  if (trouble.empty()) judged_ = stamp_of(file);
  if (trusted_file_) trusted_ = content_of(std::exchange(trusted_file_, {}));
  judgement_ = judge_content(file, is_safe_path);
  if (judgement_.news.empty() && trouble.empty()) had_second_writer_ = false;
  return judgement_;
}

Judgement GuardedFile::judge_content(const Fd& file, const IsSafePath& is_safe_path) const {
  if (type_ == S_IFDIR && subject_ == Subject::git_hooks) return judge_hooks(file);
  if (subject_ == Subject::worktree_record) return judge_record(file, is_safe_path);
  if (type_ != S_IFREG || subject_ == Subject::setuid) return {"what was done to it cannot be told"};
  const std::string content = content_of(file);
  if (content.size() > max_bytes) return {"it is too large to compare"};
  if (content == trusted_) return {};
  if (subject_ == Subject::git_config) return judge_git_config(trusted_, content, is_safe_path);
  if (subject_ != Subject::own_file && subject_ != Subject::share) return {"it now leads to another repository"};
  Judgement judgement =
      subject_ == Subject::share ? Judgement{{}, "its content is new"} : judge_list(trusted_, content);
  if (had_second_writer_ && !judgement.news.empty())
    judgement.danger = "it was written again before the guard was back: " + judgement.news;
  return judgement;
}

}  // namespace postern
