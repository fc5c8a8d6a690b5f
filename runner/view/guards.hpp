#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "runner/spec.hpp"

// What keeps a shared folder from being a way out.

namespace postern {

// A mount on top of something within a share.
struct Guard {
  enum class Kind {
    hidden,  // Replaced by something empty that nobody may open.
    read_only,
    pinned,  // Writable, but it cannot be renamed or removed.
  };
  Kind kind;
  std::string path;  // Relative to the share. Empty for the share itself.
};

// A harmless file in a repository, there only so that a guard can keep the workload from making it.
// Runs share it, and the last one removes it.
class Placeholder {
 public:
  Placeholder(Fd folder, std::string name, std::string_view content);
  Placeholder(Placeholder&&) = default;
  Placeholder& operator=(Placeholder&&) = delete;
  ~Placeholder();

 private:
  Fd folder_;
  std::string name_;
  Fd file_;  // Locked. None if the file is the user's own.
};

// What the guards of a run hold on the host.
struct Guarding {
  std::vector<Placeholder> placeholders;
  std::vector<std::pair<Fd, std::string>> work_trees;
};

inline constexpr size_t max_share_entries = 5'000'000;
inline constexpr size_t max_share_depth = 256;
inline constexpr size_t max_share_guards = 4096;

// Walks a share, following no link. Sockets and pipes are hidden. If it is writable, then setuid files,
// the spec's guarded files, and what tells git to run a program become read-only. Parents come first.
std::vector<Guard> find_guards(const std::string& share, bool writable, const RunSpec& spec, Guarding& guarding);

// Git passes over a broken .git, and may then take the work tree itself for a repository. After a run, this
// undoes that, and says so. Empty if there was no need.
std::string disarm_work_trees(const Guarding& guarding);

}  // namespace postern
