#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "runner/guards/folder_events.hpp"
#include "runner/guards/guarded_file.hpp"
#include "runner/guards/hidden_file.hpp"
#include "runner/guards/live_stage.hpp"
#include "runner/guards/worktree_watch.hpp"
#include "runner/view/view.hpp"

namespace postern {

// Keeps the guards of a running sandbox in place while the owner goes on working in its shares.
class GuardMonitor {
 public:
  // Whether a view has anything to keep.
  static bool is_needed(const View& view);

  // Throws unless every read-only guard and every cover of `view` is in place. The view must outlive this.
  GuardMonitor(const View& view, pid_t stager, const Viewer& viewer);

  // Has `attention` turn readable whenever check_guards() has work to do.
  void report_to(const EventSet& attention) const;

  // Puts guards back, and judges what has changed without them. False once the run must end.
  bool check_guards();

  // A copy of this monitor can do its work for a while in another process. These carry back what the copy has
  // learnt.
  struct Handover {
    std::string loss;
    std::vector<std::string> exposed;  // Paths on the host.
  };
  Handover hand_over() const;
  void take_over(const Handover& handover);

  // Call it once the workload is gone.
  GuardReport finish(bool has_failed);

 private:
  void keep(const View::Mount& mount, const Guard& guard, bool new_to_us);
  void take_events();
  void notice_lock(const FileEvent& event, const GuardedFile& file);
  void look();
  bool is_safe_path(const std::string& address, const GuardedFile& config) const;

  const View& view_;
  LiveStage stage_;
  FolderEvents events_;
  Fd timer_ = make_timer();
  Deadline next_round_ = no_deadline;
  std::map<std::string, std::weak_ptr<const Fd>> folders_;  // By their path in the sandbox.
  std::list<GuardedFile> files_;
  std::vector<HiddenFile> hidden_;
  std::vector<WorktreeWatch> worktrees_;
  std::set<std::string> written_locks_;
  std::map<std::string, std::string> notes_by_path_;  // By the file's path on the host.
  GuardReport report_;
};

}  // namespace postern
