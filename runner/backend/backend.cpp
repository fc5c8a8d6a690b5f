#include "runner/backend/backend.hpp"

#include "runner/backend/inspecting_launcher.hpp"
#include "runner/container/docker/launcher.hpp"
#include "runner/container/kubernetes/launcher.hpp"
#include "runner/host/bwrap/runtime.hpp"
#include "runner/host/oci/runtime.hpp"

namespace postern {

CgroupsAndQuotas find_cgroups_and_quotas(const HostSettings& host) {
  return takes_image(runtime_of(host)) ? CgroupsAndQuotas{} : find_cgroups_and_quotas(host.resources);
}

Backend::Backend(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas,
                 const std::optional<EgressSettings>& egress, const StartHelper& start_helper)
    : proxy_(egress ? std::make_unique<ProxyProcess>(start_helper(HelperKind::proxy), egress->proxy,
                                                     *egress->shared, egress->audit)
                    : nullptr) {
  const RuntimeKind kind = runtime_of(host);
  const EgressSettings no_egress;
  if (!takes_image(kind))
    allocator_.emplace(host.resources, cgroups_and_quotas, proxy(), egress ? *egress : no_egress);
  const auto on_host = [&](std::unique_ptr<HostRuntime> runtime) {
    return std::make_unique<HostLauncher>(std::move(runtime), allocator_->network(), host.resources.profile,
                                          host.spares);
  };
  switch (kind) {
    case RuntimeKind::bwrap: launcher_ = on_host(std::make_unique<BwrapRuntime>(*allocator_, host.bwrap)); break;
    case RuntimeKind::runsc: launcher_ = on_host(std::make_unique<OciRuntime>(*allocator_, host)); break;
    case RuntimeKind::docker: launcher_ = std::make_unique<DockerLauncher>(host, proxy()); break;
    case RuntimeKind::kubernetes: {
      auto cluster = std::make_unique<KubernetesLauncher>(host, egress);
      cluster_ = cluster.get();
      launcher_ = std::move(cluster);
      return;  // Its Pods do their own inspection.
    }
  }
  launcher_ = std::make_unique<InspectingLauncher>(std::move(launcher_), proxy(),
                                                   (egress ? *egress : no_egress).proxy, start_helper);
}

void Backend::set_ceiling(const std::shared_ptr<const Allowlist>& ceiling) {
  if (cluster_ != nullptr) cluster_->set_ceiling(ceiling);
  if (proxy_) proxy_->set_ceiling(ceiling.get());
}

}  // namespace postern
