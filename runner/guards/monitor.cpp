#include "runner/guards/monitor.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <functional>
#include <thread>

#include "base/error.hpp"
#include "base/failure_text.hpp"
#include "base/text.hpp"
#include "runner/view/worktrees.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;
using Subject = Guard::Subject;

// A write through a mapping, or through another name, causes no event. So what is exposed is looked at in rounds.
constexpr std::chrono::milliseconds round_time = 250ms;
constexpr std::chrono::milliseconds short_round_time = 10ms;

bool is_kept(const Guard& guard) {
  return (guard.kind == Guard::Kind::read_only && !guard.path.empty()) || guard.subject == Subject::hidden_path;
}

bool is_gits(Subject subject) {
  return subject == Subject::git_config || subject == Subject::git_hooks || subject == Subject::git_pointer;
}

}  // namespace

bool GuardMonitor::is_needed(const View& view) {
  return std::ranges::any_of(view.mounts, [](const View::Mount& mount) {
    return !mount.repositories.empty() || std::ranges::any_of(mount.guards, is_kept);
  });
}

GuardMonitor::GuardMonitor(const View& view, pid_t stager, const Viewer& viewer)
    : view_(view), stage_(stager, viewer) {
  for (const View::Mount& mount : view.mounts) {
    for (const Guard& guard : mount.guards) {
      if (is_kept(guard)) keep(mount, guard, false);
    }
    for (const std::string& repository : mount.repositories)
      worktrees_.emplace_back(view, mount, repository, stage_, events_);
  }
  folders_.clear();
}

void GuardMonitor::keep(const View::Mount& mount, const Guard& guard, bool new_to_us) {
  const std::string path = parent_of(join_path(mount.path, guard.path));
  const std::string host_path = join_path(mount.source, guard.path);
  std::shared_ptr<const Fd> folder = new_to_us ? nullptr : folders_[path].lock();
  if (!folder) folders_[path] = folder = std::make_shared<const Fd>(stage_.open_folder(path));
  if (!*folder && (new_to_us || !mount.layer.empty())) return;
  if (!*folder) throw Error(quote(host_path) + " changed while the sandbox was being built; try again");
  const int watch = events_.watch(*folder, IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE);
  if (guard.subject == Subject::hidden_path) {
    hidden_.emplace_back(folder, watch, join_path(mount.path, guard.path), host_path, stage_);
    return;
  }
  const bool must_keep_path = guard.subject == Subject::own_file || guard.subject == Subject::share ||
                              (is_gits(guard.subject) && parent_of(guard.path) == ".git");
  files_.emplace_back(GuardedFile::Location{folder, watch, host_path, must_keep_path}, guard.subject, stage_,
                      new_to_us);
}

void GuardMonitor::report_to(const EventSet& attention) const {
  for (const int fd : {events_.fd(), timer_.get()}) attention.add(fd, POLLIN);
  attention.add(stage_.mounts_fd(), POLLPRI);
}

void GuardMonitor::take_events() {
  std::multimap<int, GuardedFile*> by_watch;
  for (const FileEvent& event : events_.take()) {
    if (by_watch.empty()) {
      for (GuardedFile& file : files_) by_watch.emplace(file.watch(), &file);
    }
    const bool is_overflow = event.watch < 0;
    const auto [first, last] =
        is_overflow ? std::pair{by_watch.begin(), by_watch.end()} : by_watch.equal_range(event.watch);
    for (auto at = first; at != last; ++at) {
      if (is_overflow || event.name == at->second->name()) at->second->notice(event.mask);
      if (at->second->subject() == Subject::git_config) notice_lock(event, *at->second);
    }
    for (HiddenFile& file : hidden_) {
      if (is_overflow || (event.watch == file.watch() && event.name == file.name())) file.notice();
    }
    for (WorktreeWatch& worktrees : worktrees_) worktrees.notice(event);
  }
}

// Git writes NAME.lock and renames it. When the guard refuses that, git deletes it, and says only that it is busy.
void GuardMonitor::notice_lock(const FileEvent& event, const GuardedFile& file) {
  if (event.name != file.name() + ".lock") return;
  if ((event.mask & IN_MODIFY) != 0) written_locks_.insert(file.host_path());
  if ((event.mask & (IN_DELETE | IN_MOVE)) == 0 || written_locks_.erase(file.host_path()) == 0) return;
  if ((event.mask & IN_DELETE) != 0) {
    report_.notes.insert(
        "git could not change " + quote(file.host_path()) +
        ", which is guarded because it can name programs to run; make the change on the host, or pass "
        "--git-writable");
  }
}

bool GuardMonitor::is_safe_path(const std::string& address, const GuardedFile& config) const {
  const std::string git_folder = parent_of(config.host_path());
  const std::string base = name_of(git_folder) == ".git" ? parent_of(git_folder) : git_folder;
  const std::string given = address.starts_with("file:///") ? address.substr(7) : address;
  const std::string path = given.starts_with('/') ? given : base + '/' + given;
  if (given.find_first_of(":%") != std::string::npos || given.starts_with('~') || !exists(path)) return false;
  const std::string real = real_path(path);
  const auto is_workloads = [&](const View::Mount& mount) {
    return mount.writable && (is_within(real, mount.source) || is_within(mount.source, real + ".git") ||
                              is_within(mount.source, real + "/.git"));
  };
  // No link may be on the way, and only the first steps may lead up, since the workload can make links.
  const size_t first_name = std::min(given.find_first_not_of("./"), given.size());
  return real == resolve_text(base, given) && given.find("..", first_name) == std::string::npos &&
         std::ranges::none_of(view_.mounts, is_workloads);
}

void GuardMonitor::look() {
  take_events();
  const bool is_round = Clock::now() >= next_round_;
  const bool mounts_have_changed = stage_.have_mounts_changed();
  for (HiddenFile& file : hidden_) {
    if (mounts_have_changed || (is_round && file.needs_rounds())) file.notice();
    file.put_cover_back(stage_);
  }
  for (GuardedFile& file : files_) {
    if (mounts_have_changed || (is_round && file.watch() < 0)) file.notice(0);
  }
  for (WorktreeWatch& worktrees : worktrees_) {
    if (is_round && worktrees.has_no_watch()) worktrees.notice({-1, 0, {}});
    for (const std::string& record : worktrees.look(stage_, events_))
      keep(worktrees.mount(), {Guard::Kind::read_only, record, Subject::worktree_record}, true);
  }
  std::vector<GuardedFile*> due;
  for (GuardedFile& file : files_) {
    if (file.needs_recheck() || (is_round && file.is_exposed())) due.push_back(&file);
  }
  // What was exposed before is the likeliest to be again.
  std::stable_partition(due.begin(), due.end(), std::mem_fn(&GuardedFile::is_exposed));
  for (GuardedFile* file : due) file->put_guard_back(stage_);
  take_events();
  for (HiddenFile& file : hidden_) file.put_cover_back(stage_);
  for (GuardedFile* file : due) {
    const Judgement& judgement =
        file->judge(stage_, [&](const std::string& path) { return is_safe_path(path, *file); });
    notes_by_path_[file->host_path()] = judgement.news;
    if (judgement.danger.empty() || !report_.loss.empty()) continue;
    report_.loss = fmt::format(
        "{} was replaced on the host, which took its guard away for a moment, and {}. The workload may have done "
        "that, "
        "so the run was ended; look at it before you use it{}",
        quote(file->host_path()), judgement.danger,
        is_gits(file->subject()) ? ". --git-writable leaves git's files unguarded" : "");
  }
  files_.remove_if([](const GuardedFile& file) { return file.is_gone_for_good(); });
}

bool GuardMonitor::check_guards() {
  if (!report_.loss.empty()) return false;
  try {
    look();
  } catch (const std::exception& error) {
    report_.loss =
        std::string("the guards could not be kept in place, so the run was ended: ") + failure_text(error);
  }
  const bool is_urgent = std::ranges::any_of(files_, &GuardedFile::needs_recheck) ||
                         std::ranges::any_of(worktrees_, &WorktreeWatch::needs_recheck);
  const bool needs_rounds =
      std::ranges::any_of(files_, [](const GuardedFile& file) { return file.is_exposed() || file.watch() < 0; }) ||
      std::ranges::any_of(hidden_, &HiddenFile::needs_rounds) ||
      std::ranges::any_of(worktrees_, &WorktreeWatch::has_no_watch);
  if (!needs_rounds || Clock::now() >= next_round_) next_round_ = no_deadline;
  if (needs_rounds && next_round_ == no_deadline) next_round_ = Clock::now() + round_time;
  set_timer(timer_, is_urgent ? std::min(next_round_, Clock::now() + short_round_time) : next_round_);
  return report_.loss.empty();
}

GuardMonitor::Handover GuardMonitor::hand_over() const {
  Handover handover{report_.loss, {}};
  for (const GuardedFile& file : files_) {
    if (file.is_exposed()) handover.exposed.push_back(file.host_path());
  }
  for (const HiddenFile& file : hidden_) {
    if (file.was_exposed()) handover.exposed.push_back(file.host_path());
  }
  return handover;
}

void GuardMonitor::take_over(const Handover& handover) {
  if (report_.loss.empty()) report_.loss = handover.loss;
  const std::set<std::string> exposed{handover.exposed.begin(), handover.exposed.end()};
  for (GuardedFile& file : files_) {
    if (exposed.contains(file.host_path())) file.mark_exposed();
    file.notice(0);
  }
  for (HiddenFile& file : hidden_) {
    if (exposed.contains(file.host_path())) file.mark_exposed();
    file.notice();
  }
  for (WorktreeWatch& worktrees : worktrees_) worktrees.notice({-1, 0, {}});
}

GuardReport GuardMonitor::finish(bool has_failed) {
  for (GuardedFile& file : files_) {
    if (file.is_exposed()) file.notice(0);
  }
  // The owner may be writing one just now, and what the workload left in it must still be judged.
  const Deadline deadline = Clock::now() + GuardedFile::timeout + round_time;
  while (check_guards() && std::ranges::any_of(files_, &GuardedFile::needs_recheck) && Clock::now() < deadline)
    std::this_thread::sleep_for(short_round_time);
  for (const auto& [path, news] : notes_by_path_) {
    if (!news.empty() && report_.loss.empty())
      report_.notes.insert(
          fmt::format("{} was replaced during the run; make sure that you did this: {}", quote(path), news));
  }
  for (const HiddenFile& file : hidden_) {
    if (file.was_exposed()) {
      report_.notes.insert(
          quote(file.host_path()) +
          " was replaced on the host, and for a moment it was not hidden; --review has no such moment");
    }
  }
  for (const WorktreeWatch& worktrees : worktrees_) {
    worktrees.unlock();
    for (const std::string& note : worktrees.notes(has_failed)) report_.notes.insert(note);
  }
  return report_;
}

}  // namespace postern
