#pragma once

#include <string>

#include "runner/host.hpp"
#include "runner/launcher.hpp"

namespace postern {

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
