#pragma once

#include "runner/host/common/workspace.hpp"
#include "selftest/smoke/trial.hpp"

namespace postern::smoke {

inline const std::string unwritable = "EROFS|EACCES|ENOENT";

// Folders on the host: one that is shared as the workspace, one that is shared read-only, and a canary
// beside them that is not shared at all. Only the sandbox stands in the way: the modes forbid nothing.
class Planted {
 public:
  explicit Planted(const Trial& trial);
  Planted(const Planted&) = delete;
  Planted& operator=(const Planted&) = delete;
  ~Planted();

  std::string path(const std::string& within) const { return top_ + within; }
  RunSpec spec() const;  // A container gets only the workspace.
  void require_unchanged(const std::string& file) const;

 private:
  bool is_for_image_;
  std::optional<ManagedWorkspace> managed_;
  std::string top_ = "/var/tmp/postern-smoke-XXXXXX";
};

}  // namespace postern::smoke
