#include <fmt/format.h>

#include "base/text.hpp"
#include "selftest/smoke/groups.hpp"

// A cluster is no sealed network. Only the operator's targets and the cluster's own parts are dialled, and each
// control is something that the cluster itself can show.

namespace postern::smoke {
namespace {

constexpr uint16_t kubelet_port = 10250;

template <typename Value>
Value given(const std::optional<Value>& target, const std::string& flag) {
  if (!target) throw Skip("there is no target; name one with " + flag);
  return *target;
}

std::string pod_cannot_dial(Probe& probe, const Endpoint& endpoint, const std::string& advice) {
  const std::string answer = probe.ask("reach " + endpoint.text());
  require(answer != "reached", fmt::format("the Pod reaches {}; {}", endpoint.text(), advice));
  require_answer("reach " + endpoint.text(), answer, "blocked", false);
  return endpoint.text() + " is out of reach";
}

std::string through_door(const std::string& target) { return "ask 127.0.0.1:3128 " + target; }

class ClusterChecks {
 public:
  ClusterChecks(const Trial& trial, const ClusterTargets& targets) : trial_(trial), targets_(targets) {}

  std::string direct_dial() {
    const Endpoint server = given(targets_.direct, "--direct");
    granted().expect(through_door(server.text()), "200");
    return pod_cannot_dial(granted(), server, "a NetworkPolicy of the namespace opens the way") +
           ", and answers through the proxy";
  }

  std::string metadata_dial() {
    return pod_cannot_dial(granted(), given(targets_.metadata, "--metadata"), "close it on the node");
  }

  std::string listed_host() { return granted().expect(through_door(listed()), "200"); }

  std::string unlisted_host() {
    listed_host();
    const std::string answer = trial_.plain().ask(through_door(listed()));
    require(answer != "200", "a run without rules reaches it too; name a host that the shared list does not allow");
    require_answer(through_door(listed()), answer, "403 not_listed", false);
    return answer + " for a run without the rule";
  }

  std::string listed_metadata() {
    return granted().expect(through_door(given(targets_.metadata, "--metadata").text()), "403 ssrf_floor");
  }

  std::string private_address() {
    const Endpoint kubelet{container().node_address.value(), kubelet_port};
    const std::string answer = granted().ask(through_door(Endpoint{container().address.value(), 8000}.text()));
    require(
        answer == "403 private_address",
        "the proxy gave " + answer + " for a Pod's address; use the prod overlay, which has the private tier on");
    require(granted().ask(through_door(kubelet.text())) != "200", "the proxy leads to the kubelet");
    return answer;
  }

  std::string disguised_addresses() {
    for (const std::string spelling : {"2130706433", "0x7f000001", "127.1", "[::ffff:127.0.0.1]"})
      granted().expect(through_door(spelling + ":9090"), "403 ssrf_floor");
    return "403 ssrf_floor for four spellings of the proxy's own admin port";
  }

  std::string another_sandbox() {
    const Endpoint server{container().address.value(), 8000};
    granted().expect("serve " + server.text(), "serving");
    granted().expect("reach " + server.text(), "reached");
    return pod_cannot_dial(trial_.plain(), server, "NetworkPolicy does not keep sandboxes apart");
  }

  std::string without_door() {
    listed_host();
    return granted().expect(fmt::format("ask {} {}", proxy_of(granted()).text(), listed()),
                            "403 not_listed|407 grant_required") +
           " straight from the proxy";
  }

  // The run's own streams pass through the kubelet, so that is up.
  std::string node() {
    return pod_cannot_dial(
        granted(), {container().node_address.value(), kubelet_port},
        "no NetworkPolicy separates a Pod from its node, so close the node with the network plugin's "
        "host policy or its firewall");
  }

  // The launcher has seen the proxy get an answer from that resolver.
  std::string name_lookups() {
    granted().expect("resolve " + given(targets_.listed, "--listed").host.text(), "unresolved");
    std::vector<std::string> resolvers;
    for (std::string_view each : container().blocked) {
      if (take_until(each, ' ') != "dns") continue;
      granted().expect("query " + std::string(each), "blocked");
      resolvers.emplace_back(each);
    }
    require(!resolvers.empty(), "no resolver is known");
    return "no answer from " + join(resolvers, ", ");
  }

  std::string network_off() {
    const Endpoint proxy = proxy_of(granted());
    granted().expect("reach " + proxy.text(), "reached");
    RunSpec spec;
    spec.sandbox.network = NetworkMode::off;
    Probe offline{trial_, spec};
    offline.expect("dial 127.0.0.1:3128", "ECONNREFUSED");
    return pod_cannot_dial(offline, proxy, "the policies let an offline Pod reach the proxy");
  }

 private:
  std::string listed() const { return given(targets_.listed, "--listed").text(); }
  const ContainerEvidence& container() { return granted().sandbox().evidence().container.value(); }

  Probe& granted() {
    if (!granted_) granted_.emplace(trial_, allowing({"*:*"}));
    return *granted_;
  }

  const Trial& trial_;
  const ClusterTargets& targets_;
  std::optional<Probe> granted_;
};

}  // namespace

void check_cluster_egress(const Trial& trial, const ClusterTargets& targets) {
  ClusterChecks checks{trial, targets};
  const auto check = [&](const char* id, const char* title, std::string (ClusterChecks::*body)()) {
    trial.check(id, title, [&] { return (checks.*body)(); });
  };
  check("P0", "a direct dial to a public address is blocked", &ClusterChecks::direct_dial);
  check("P1", "a direct dial to the metadata address is blocked", &ClusterChecks::metadata_dial);
  check("P2", "a listed host answers through the proxy", &ClusterChecks::listed_host);
  check("P3", "an unlisted host is refused", &ClusterChecks::unlisted_host);
  check("P4", "the metadata address is refused even when listed", &ClusterChecks::listed_metadata);
  check("P6", "a private address is refused even when listed", &ClusterChecks::private_address);
  check("P8", "an address of the floor in disguise is refused", &ClusterChecks::disguised_addresses);
  check("P9", "a sandbox does not reach another", &ClusterChecks::another_sandbox);
  check("P9-grant", "a workload does not hold its own grant", &ClusterChecks::without_door);
  check("P10", "the Pod's node is out of reach", &ClusterChecks::node);
  check("P12", "DNS goes nowhere", &ClusterChecks::name_lookups);
  check("P14", "with the network off, not even the proxy is reached", &ClusterChecks::network_off);
}

}  // namespace postern::smoke
