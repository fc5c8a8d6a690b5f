#pragma once

#include "runner/sandbox/network.hpp"
#include "runner/spec/launcher.hpp"

namespace postern {

// Prepares what a run needs for rules about requests and for credentials, and passes it on to a runtime's launcher
// without the credentials' values. A run that needs neither passes as it is.
class InspectingLauncher final : public Launcher {
 public:
  // Without a proxy, credentials are refused. Throws if a file of --ca cannot be used.
  InspectingLauncher(std::unique_ptr<Launcher> runtime, ProxyProcess* proxy, const ProxySettings& settings,
                     StartHelper start_helper);

 private:
  std::unique_ptr<Sandbox> build(const RunSpec& spec) override;
  std::shared_ptr<RunInspection> prepare(InspectionScope scope, const RunSpec& spec) const;

  std::unique_ptr<Launcher> runtime_;
  ProxyProcess* proxy_;
  Certificates further_authorities_;
  size_t max_head_bytes_;
  StartHelper start_helper_;
};

}  // namespace postern
