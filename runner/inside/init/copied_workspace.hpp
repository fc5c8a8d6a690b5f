#pragma once

#include <map>
#include <string>

#include "runner/inside/protocol/transfer.hpp"

namespace postern::init {

// The container's side of a workspace that is copied in. No process of the workload may exist during either call.
class CopiedWorkspace {
 public:
  // Receives it into `folder`, and notes how it is.
  CopiedWorkspace(Channel channel, const std::string& folder);

  // Returns once Postern has them all. A failure is told to Postern.
  void send_changes();

 private:
  struct State {
    mode_t mode = 0;
    off_t size = 0;
    std::chrono::system_clock::time_point modified{};
    size_t digest = 0;  // A write through a mapping may leave the time as it was.

    bool operator==(const State&) const = default;
  };
  using Snapshot = std::map<std::string, State>;

  Snapshot take_snapshot() const;
  State state_of(const std::string& path, const struct stat& status) const;
  void send_difference(const Snapshot& now) const;

  Channel channel_;
  Fd top_;
  Snapshot before_;
};

}  // namespace postern::init
