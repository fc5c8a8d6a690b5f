#pragma once

#include <string>

#include "runner/facilities.hpp"
#include "runner/launcher.hpp"

namespace postern {

struct BwrapSettings {
  std::string program;        // Empty for the system's. PATH is never searched: a workload may have written to it.
  std::string pinned_sha256;  // If set, any other bubblewrap is refused.
};

// Throws if it is missing.
std::string find_bubblewrap(const BwrapSettings& settings);

// Runs workloads under bubblewrap.
class BwrapLauncher final : public Launcher {
 public:
  // Throws if bubblewrap is missing.
  BwrapLauncher(Facilities& facilities, const BwrapSettings& settings);

  std::unique_ptr<Sandbox> launch(const RunSpec& spec) override;

 private:
  std::unique_ptr<Sandbox> build(const RunSpec& spec);

  Facilities& facilities_;
  std::string program_;
  std::string pinned_sha256_;
};

}  // namespace postern
