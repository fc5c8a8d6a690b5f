#include "runner/network.hpp"

#include "base/error.hpp"
#include "runner/launcher.hpp"

namespace postern {

RunNetwork::RunNetwork(std::unique_ptr<SandboxLink> link, ProxyProcess& proxy, const RunSpec& spec)
    : link_(std::move(link)),
      proxy_(&proxy),
      run_(spec.id),
      evidence_{NetworkMode::proxy_only, link_->proxy(), spec.learning_allows_public_hosts, std::nullopt} {
  proxy.attach(run_, link_->take_listener(), spec.allow, spec.learning_allows_public_hosts);
}

RunNetwork::RunNetwork(const Endpoint& address, ProxyProcess& proxy, const RunSpec& spec)
    : proxy_(&proxy),
      run_(spec.id),
      evidence_{NetworkMode::proxy_only, address, spec.learning_allows_public_hosts, std::nullopt} {
  proxy.attach(run_, {}, spec.allow, spec.learning_allows_public_hosts);
}

RunNetwork::~RunNetwork() { close(); }

Fd RunNetwork::dial_proxy() const {
  auto [ours, proxys] = make_socket_pair();
  proxy_->hand_over(run_, proxys);
  return std::move(ours);
}

std::optional<Failure> RunNetwork::close() {
  try {
    if (ProxyProcess* proxy = std::exchange(proxy_, nullptr)) evidence_.traffic = proxy->detach(run_);
    return std::nullopt;
  } catch (const Error& error) {  // A proxy that cannot report is dead, or has been killed for it.
    return Failure{unavailable_code(NetworkMode::proxy_only),
                   std::string(error.what()) + ", so the run lost its network"};
  }
}

std::unique_ptr<RunNetwork> Network::connect(const RunSpec& spec) {
  if (spec.network == NetworkMode::off) return std::make_unique<RunNetwork>(Gateway::isolated_sandbox());
  if (proxy_ == nullptr) throw Error("no proxy was started");
  return std::make_unique<RunNetwork>(gateway_.connect_sandbox(), *proxy_, spec);
}

}  // namespace postern
