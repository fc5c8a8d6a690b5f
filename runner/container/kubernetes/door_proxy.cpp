#include "runner/container/kubernetes/door_proxy.hpp"

#include <thread>

#include "allowlist/base64.hpp"
#include "net/sockets/listen.hpp"
#include "proxy/control/callers_rules.hpp"
#include "runner/sandbox/environment.hpp"
#include "runner/sandbox/network.hpp"

namespace postern::door {
namespace {

ProxySettings settings_for(const StartOwnProxy& order) {
  ProxySettings settings;
  const Endpoint& parent = order.access.proxy;
  settings.parent = {{Host{parent.address}, parent.port},
                     "Basic " + to_base64(order.run + ':' + order.access.token)};
  settings.parent_resolves_unvetted = true;
  settings.tiers.lifted.all = true;
  settings.threads = 1;
  return settings;
}

struct OwnProxy {
  explicit OwnProxy(const ProxySettings& settings)
      : process(HelperProcess::start(HelperKind::proxy), settings, Allowlist{}, {}) {}

  void serve(const Channel& launcher) {
    while (const std::optional<GetTraffic> request = launcher.receive<GetTraffic>(no_deadline)) {
      if (request->is_last) network.close();
      static_cast<void>(launcher.send<std::optional<Traffic>>(network.traffic_so_far()));
    }
  }

  ProxyProcess process;
  RunNetwork network{container_proxy(), process};
};

}  // namespace

OwnProxyStarted start_own_proxy(const StartOwnProxy& order) {
  const ProxySettings settings = settings_for(order);
  auto proxy = std::make_unique<OwnProxy>(settings);
  if (order.ceiling) proxy->process.set_ceiling(read_rules(*order.ceiling, settings.lists, Author::owner).get());
  RunSpec spec;
  spec.id = order.run;
  spec.allow = order.rules;
  spec.inspection = std::make_shared<RunInspection>();
  RunInspection& inspection = *spec.inspection;
  inspection.scope = order.scope;
  inspection.authority = make_authority(order.scope, order.run);
  inspection.trusted = order.trusted;
  std::string authority = inspection.authority.chain.at(0);
  if (!order.credentials.empty()) {
    inspection.credentials.emplace(HelperProcess::start(HelperKind::credentials), order.credentials, order.trusted,
                                   settings.limits.head_bytes);
  }
  Evidence evidence;
  proxy->network.open(spec, evidence, listen_at(container_proxy()));

  auto [ours, launchers] = make_socket_pair();
  OwnProxyStarted started{
      std::move(authority), proxy->network.evidence().inspectable,
      inspection.credentials ? inspection.credentials->placeholders() : std::vector<Placeholder>{},
      evidence.helpers, std::move(launchers)};
  std::thread{[proxy = std::move(proxy), launcher = Channel{std::move(ours)}]() mutable {
    try {
      proxy->serve(launcher);
    } catch (const std::exception&) {
      // The proxy ends with this thread.
    }
    launcher.close();
  }}.detach();
  return started;
}

}  // namespace postern::door
