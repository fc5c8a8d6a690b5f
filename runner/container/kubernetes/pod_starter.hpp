#pragma once

#include "runner/container/common/container_channel.hpp"
#include "runner/container/kubernetes/endpoints.hpp"
#include "runner/container/kubernetes/lease.hpp"
#include "runner/sandbox/spares.hpp"
#include "runner/spec/result.hpp"

namespace postern {

// A Pod whose door has shown that it is fenced in. It knows nothing of a run yet, so it can wait as a spare.
struct FencedPod final : PreparedSandbox {
  explicit FencedPod(ContainerReaper& reaper) : owned(reaper) {}

  OwnedContainer owned;
  std::unique_ptr<ContainerChannel> line;
  boost::json::value object;
  ClusterEndpoints endpoints;
  Evidence evidence;
  std::string no_gvisor;  // Why it is without gVisor, if that is known already.
};

// Any thread may call it.
class PodStarter {
 public:
  // Call it before starting any thread. `host` must outlive it.
  explicit PodStarter(const HostSettings& host);

  const boost::json::value& pod_template() const { return template_; }

  // Of `spec` it takes the id, the limits, the kind of network and the stops.
  std::unique_ptr<FencedPod> start(const RunSpec& spec);

  // For a spare. A block proves nothing once the canary that it was tried with is gone.
  bool can_still_serve(FencedPod& pod);

 private:
  std::string create(boost::json::value pod, const Limits& limits);
  boost::json::value await_start(const std::string& name, const RunSpec& spec);

  const HostSettings& host_;
  boost::json::value template_;
  ClusterApi api_;
  ContainerReaper reaper_{api_};
  EndpointFinder endpoints_{api_, host_.cluster};
  Lease lease_{api_};
};

}  // namespace postern
