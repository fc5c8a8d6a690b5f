#pragma once

#include <string>

#include "runner/host.hpp"
#include "runner/local/launcher.hpp"

namespace postern {

// Runs workloads under bubblewrap.
class BwrapRuntime final : public HostRuntime {
 public:
  // Throws if bubblewrap is missing.
  BwrapRuntime(Facilities& facilities, const BwrapSettings& settings);

  std::unique_ptr<InitSandbox> prepare(const RunSpec& spec) override;

 private:
  Facilities& facilities_;
  std::string program_;
  std::string pinned_sha256_;
};

}  // namespace postern
