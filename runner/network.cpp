#include "runner/network.hpp"

#include "base/error.hpp"

namespace postern {

RunNetwork::RunNetwork(std::unique_ptr<SandboxLink> link, ProxyProcess& proxy, const RunSpec& spec)
    : link_(std::move(link)),
      proxy_(&proxy),
      run_(spec.id),
      evidence_{NetworkMode::proxy_only, link_->proxy(), spec.learning_allows_public_hosts, std::nullopt} {
  proxy.attach(run_, link_->take_listener(), spec.allow, spec.learning_allows_public_hosts);
}

RunNetwork::~RunNetwork() {
  try {
    close();
  } catch (const Error&) {
    // A proxy that cannot report is dead, or has been killed for it.
  }
}

void RunNetwork::close() {
  if (ProxyProcess* proxy = std::exchange(proxy_, nullptr)) evidence_.traffic = proxy->detach(run_);
}

Network::Network(const std::optional<EgressSettings>& egress)
    : proxy_(egress ? std::make_unique<ProxyProcess>(egress->proxy, egress->shared, egress->audit) : nullptr) {}

std::unique_ptr<RunNetwork> Network::connect(const RunSpec& spec) {
  if (spec.network == NetworkMode::off) return std::make_unique<RunNetwork>(Gateway::isolated_sandbox());
  if (!proxy_) throw Error("no proxy was started");
  return std::make_unique<RunNetwork>(gateway_.connect_sandbox(), *proxy_, spec);
}

}  // namespace postern
