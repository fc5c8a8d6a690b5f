#pragma once

#include <string>

#include "runner/host.hpp"
#include "runner/host_launcher.hpp"

namespace postern {

// Runs workloads under bubblewrap.
class BwrapLauncher final : public Launcher {
 public:
  // Throws if bubblewrap is missing.
  BwrapLauncher(Facilities& facilities, const BwrapSettings& settings);

 private:
  std::unique_ptr<Sandbox> build(const RunSpec& spec) override;

  Facilities& facilities_;
  std::string program_;
  std::string pinned_sha256_;
};

}  // namespace postern
