#pragma once

#include <functional>
#include <string>

#include "base/fd.hpp"

// Cgroups and workspaces outlive a crash. So each such folder is locked by its maker, and one that
// nobody has locked is a leftover.

namespace postern {

struct ClaimedFolder {
  std::string path;
  Fd lock;
};

// Makes a folder with a new name in `parent`.
ClaimedFolder claim_folder(const std::string& parent, mode_t mode);

// Calls `remove` for each leftover in `parent`. One that it throws on stays for the next sweep.
void sweep_leftovers(const std::string& parent, const std::function<void(const ClaimedFolder&)>& remove);

}  // namespace postern
