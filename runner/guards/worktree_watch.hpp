#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runner/guards/folder_events.hpp"
#include "runner/guards/live_stage.hpp"
#include "runner/view/view.hpp"

namespace postern {

// Follows the worktrees that are added to one repository or moved during a run, on either side, so that neither
// side's git takes the other's for gone.
class WorktreeWatch {
 public:
  static constexpr size_t max_records = 1024;

  // `repository` is one of the mount's. The view must outlive this.
  WorktreeWatch(const View& view, const View::Mount& mount, const std::string& repository, const LiveStage& stage,
                const FolderEvents& events);

  void notice(const FileEvent& event);
  bool needs_recheck() const { return has_changed_; }
  bool has_no_watch() const { return repository_watch_ < 0; }

  // Returns the records, relative to the mount, that have come to need a guard.
  std::vector<std::string> look(const LiveStage& stage, const FolderEvents& events);

  // What to tell the user about the worktrees that a guard has kept git from changing. That git has merely asked
  // about one is worth a note only if the run `has_failed`.
  std::vector<std::string> notes(bool has_failed) const;

  // Takes away the locks that have stood in for guards.
  void unlock() const;

  const View::Mount& mount() const { return *mount_; }

 private:
  enum class Finding { unfinished, settled, unseen };

  struct Record {
    std::string name;
    std::string unseen_worktree{};  // Its folder on the host, if the sandbox cannot see that.
    bool is_pinned = false;
    bool was_asked_about = false;
    bool was_listed = false;  // Git lists a record only to delete it.
    bool has_lost_files = false;
  };

  Fd open_on_host(const std::string& name) const;
  Finding inspect(const std::string& name, const LiveStage& stage, const FolderEvents& events);

  const View* view_;
  const View::Mount* mount_;
  std::string folder_;  // That of the records, relative to the mount.
  int repository_watch_ = -1;
  int folder_watch_ = -1;
  bool has_changed_ = false;
  std::map<std::string, Deadline> first_seen_;
  std::set<std::string> settled_;
  std::map<int, Record> records_;  // By the watch on the record.
};

}  // namespace postern
