#pragma once

#include <array>
#include <future>
#include <memory>
#include <mutex>

#include "base/claim.hpp"
#include "runner/view/packaged_settings.hpp"

namespace postern {

// Checking the packaged settings and copying them into a sandbox takes longer than all the rest of its start. So
// one copy is kept in a folder, and lies beneath each sandbox's own /etc. It is named for the state of all that it
// was made from, so a change to any of that leads to a new one. Any thread may use this.
class EtcCache {
 public:
  // A folder whose sub-folder "etc" is that copy. It also has sandbox-init, under its path in a sandbox. No other
  // process removes it while it is held.
  using Copy = std::shared_ptr<const ClaimedFolder>;

  // `further_files` are as for read_packaged_settings.
  explicit EtcCache(std::vector<std::string> further_files) : further_files_(std::move(further_files)) {}

  // The copy in `cache`, which is made if it is missing. Null if `cache` is not the caller's alone, or cannot be
  // written. Every file is looked at once, on another thread, and again only after a package or one of the further
  // files has changed.
  std::future<Copy> find(const std::string& cache);

 private:
  Copy last_if_current(const std::string& cache) const;  // The caller holds the mutex.
  Copy find_or_make(const std::string& cache);

  std::vector<std::string> further_files_;
  std::mutex mutex_;  // For what follows.
  Copy last_;
  std::string hosts_outline_;
  std::array<std::optional<FileStamp>, 2> copys_outline_;
};

}  // namespace postern
