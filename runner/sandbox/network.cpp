#include "runner/sandbox/network.hpp"

#include "base/error.hpp"
#include "net/sockets/pair.hpp"
#include "proxy/policy/routes.hpp"
#include "runner/spec/launcher.hpp"

namespace postern {

RunNetwork::RunNetwork(std::unique_ptr<SandboxLink> link, ProxyProcess& proxy, NetworkEvidence evidence)
    : link_(std::move(link)), proxy_(&proxy), evidence_(std::move(evidence)) {}

RunNetwork::RunNetwork(const Endpoint& address, ProxyProcess& proxy)
    : proxy_(&proxy), evidence_{NetworkMode::proxy_only, address, false, std::nullopt} {}

void RunNetwork::connect() const {
  if (link_) link_->connect();
}

// Only the proxy needs the authority's key from now on.
control::Inspection RunNetwork::take_inspection(Evidence& evidence) {
  evidence_.inspectable = read_scope(inspection_->authority);
  control::Inspection taken{inspection_->scope, std::move(inspection_->authority), std::move(inspection_->trusted)};
  if (std::optional<CredentialProcess>& helper = inspection_->credentials) {
    note_helper(evidence, "credentials", helper->confinement());
    taken.placeholders = helper->placeholders();
    taken.credential_helper = helper->take_line();
  }
  for (const Placeholder& each : taken.placeholders) evidence_.credentials[each.name] = each.hosts;
  return taken;
}

void RunNetwork::open(const RunSpec& spec, Evidence& evidence, Fd listener) {
  if (proxy_ == nullptr) return;
  note_helper(evidence, "proxy", proxy_->confinement());
  evidence_.learning = spec.learning_allows_public_hosts;
  evidence_.host_ports = spec.sandbox.host_ports;
  ProxyProcess::Attachment attachment{.listener = std::move(listener),
                                      .rules = spec.allow,
                                      .is_learning = evidence_.learning,
                                      .ask_timeout = spec.ask_timeout,
                                      .keeps_recent_requests = spec.is_watchable};
  for (const auto& ports : evidence_.host_ports) attachment.host_ports.push_back(ports.second);
  if (link_) {
    attachment.listener = link_->take_listener();
    attachment.transparent = link_->take_transparent_sockets();
  }
  inspection_ = spec.inspection;
  if (inspection_) attachment.inspection = take_inspection(evidence);
  proxy_->attach(spec.id, std::move(attachment));
  run_ = spec.id;
}

RunNetwork::~RunNetwork() { close(); }

Fd RunNetwork::dial_proxy() const {
  auto [ours, proxys] = make_resettable_pair();
  proxy_->hand_over(run_, std::move(proxys));
  return std::move(ours);
}

void RunNetwork::add_routes(const std::vector<Cidr>& ranges) const {
  if (link_ && evidence_.synthetic_range) link_->add_routes(ranges);
}

std::optional<Traffic> RunNetwork::traffic_so_far() const {
  try {
    return proxy_ != nullptr ? proxy_->traffic(run_) : evidence_.traffic;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Failure> RunNetwork::close() {
  const std::shared_ptr<RunInspection> ends_after_the_last_request = std::move(inspection_);
  try {
    ProxyProcess* proxy = std::exchange(proxy_, nullptr);
    if (proxy != nullptr && !run_.empty()) evidence_.traffic = proxy->detach(run_);
    return std::nullopt;
  } catch (const Error& error) {  // A proxy that cannot report is dead, or has been killed for it.
    return Failure{unavailable_code(NetworkMode::proxy_only),
                   std::string(error.what()) + ", so the run lost its network"};
  }
}

Network::Network(ProxyProcess* proxy, const EgressSettings& egress)
    : proxy_(proxy), gateway_(proxy_port, egress.proxy.is_transparent) {
  if (!egress.proxy.is_transparent) return;
  synthetic_range_ = egress.proxy.synthetic_range;
  shared_routes_ = postern::routes_for(*egress.shared, egress.proxy.tiers);
}

std::vector<Cidr> Network::routes_for(const RunSpec& spec) const {
  if (proxy_ == nullptr || !synthetic_range_ || spec.sandbox.network == NetworkMode::off) return {};
  return proxy_->routes_for(spec.allow);
}

std::unique_ptr<RunNetwork> Network::add_sandbox(const SandboxSpec& spec) {
  if (spec.network == NetworkMode::off) return std::make_unique<RunNetwork>(Gateway::isolated_sandbox());
  if (proxy_ == nullptr) throw Error("no proxy was started");
  std::set<Cidr> routes{shared_routes_.begin(), shared_routes_.end()};
  routes.insert(spec.routes.begin(), spec.routes.end());
  if (synthetic_range_) routes.insert(*synthetic_range_);
  std::unique_ptr<SandboxLink> link = gateway_.add_sandbox(std::move(routes));

  NetworkEvidence evidence{NetworkMode::proxy_only, link->proxy(), false, std::nullopt};
  if (gateway_.is_transparent()) {
    evidence.synthetic_range = synthetic_range_;
  } else if (synthetic_range_) {
    evidence.why_not_transparent =
        "the kernel lacks the module nft_tproxy or nft_reject_inet, so only programs that use the proxy variables "
        "have a network";
  }
  return std::make_unique<RunNetwork>(std::move(link), *proxy_, std::move(evidence));
}

}  // namespace postern
