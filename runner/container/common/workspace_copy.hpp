#pragma once

#include "base/claim.hpp"
#include "runner/inside/protocol/transfer.hpp"
#include "runner/spec/result.hpp"
#include "runner/view/view.hpp"

namespace postern {

// A workspace that a container cannot mount. It is copied in before the workload starts. The changes come back once
// the workload is gone, into a folder of their own, and the workspace is touched only when all of them are there.
class WorkspaceCopy {
 public:
  // Takes the workspace out of `spec`. Throws a Refusal if it cannot be copied.
  explicit WorkspaceCopy(RunSpec& spec);
  WorkspaceCopy(const WorkspaceCopy&) = delete;
  WorkspaceCopy& operator=(const WorkspaceCopy&) = delete;
  ~WorkspaceCopy();

  // What the container needs beneath /sandbox.
  View::File git_settings() const;

  // With the paths that the container has for the host's.
  ProcessSpec adapt(ProcessSpec process) const;

  Fd take_containers_end() { return std::move(containers_end_); }

  // `room` is the size of the container's /workspace. The changes may add up to four times that.
  void copy_in(uint64_t room);

  // Adds notes for the user. Throws a Refusal if not all changes are in the workspace.
  void copy_back(std::vector<std::string>& notes);

 private:
  void send_folder(transfer::Sender& sender, const Fd& lower, const Fd& upper, const std::string& path,
                   size_t depth) const;
  void receive_changes(std::vector<std::string>& notes);
  void write_to_callers_folder(std::vector<std::string>& notes);

  std::string id_;
  SandboxSpec spec_;
  std::string folder_;
  std::string layer_;  // Empty for none.
  std::set<std::string> hidden_;
  ClaimedFolder staging_;
  Channel channel_;
  Fd containers_end_;
  uint64_t room_ = 0;
  std::chrono::system_clock::time_point began_;
};

}  // namespace postern
