#include "runner/container/kubernetes/endpoints.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/sandbox/network.hpp"

namespace postern {
namespace {

namespace json = boost::json;

bool is_ready(const json::value& pod) {
  return value_at(pod, "/metadata/deletionTimestamp").is_null() &&
         std::ranges::any_of(list_at(pod, "/status/conditions"), [](const json::value& condition) {
           return text_at(condition, "/type") == "Ready" && text_at(condition, "/status") == "True";
         });
}

Endpoint endpoint_of(const json::value& canary) {
  const auto port = static_cast<uint16_t>(number_at(canary, "/spec/containers/0/ports/0/containerPort"));
  if (port == 0) throw Error("the canary names no port");
  return {address_in(canary, "/status/podIP", "the canary"), port};
}

}  // namespace

Address address_in(const json::value& object, std::string_view pointer, const std::string& what) {
  const std::optional<Address> address = parse_address(text_at(object, pointer));
  if (!address) throw Error(what + " is missing, or has no address");
  return *address;
}

json::value EndpointFinder::ready_canary() {
  const json::value canaries = api_.list_pods("labelSelector=postern-role%3Dcanary");
  const json::array& pods = list_at(canaries, "/items");
  if (const auto* canary = std::find_if(pods.begin(), pods.end(), is_ready); canary != pods.end()) return *canary;
  throw Error("the namespace " + quote(cluster_.space) +
              " has no ready canary, so a block would prove nothing; apply conf/kubernetes/launcher");
}

Endpoint EndpointFinder::find_canary() { return endpoint_of(ready_canary()); }

// The canary has the resolver that the cluster gives its Pods, which may be a cache on the node or the cloud's own.
std::vector<Address> EndpointFinder::resolvers_of(const json::value& canary) {
  const std::lock_guard lock{mutex_};
  const std::string name = text_at(canary, "/metadata/name");
  if (name == known_canary_) return known_resolvers_;
  const Attachment exec =
      api_.exec(name, text_at(canary, "/spec/containers/0/name"), {"postern", "door", "resolvers"});
  const std::string file = read_up_to(exec.stream.get(), 65536, Clock::now() + HttpCall::usual_timeout);
  std::vector<Address> resolvers;
  for (const std::string_view line : split(file, "\n")) {
    const std::vector<std::string_view> words = split(line, " \t");
    const auto address = words.size() > 1 && words[0] == "nameserver" ? parse_address(words[1]) : std::nullopt;
    if (address) resolvers.push_back(*address);
  }
  // The first release's canary cannot tell, and its role may read this.
  if (resolvers.empty())
    resolvers = {address_in(api_.service("kube-system", "kube-dns"), "/spec/clusterIP", "the Service kube-dns")};
  known_canary_ = name;
  return known_resolvers_ = resolvers;
}

ClusterEndpoints EndpointFinder::find(NetworkMode network) {
  const json::value canary = ready_canary();
  ClusterEndpoints endpoints{cluster_.proxy, endpoint_of(canary), cluster_.dns};
  try {
    if (endpoints.dns.empty()) endpoints.dns = resolvers_of(canary);
    // Without a network, it is one more thing that must be out of reach.
    const json::value proxy = endpoints.proxy ? nullptr : api_.service(cluster_.space, "postern-proxy");
    if (!proxy.is_null() || (!endpoints.proxy && network == NetworkMode::proxy_only))
      endpoints.proxy = {address_in(proxy, "/spec/clusterIP", "the Service postern-proxy"), Network::proxy_port};
  } catch (const Error& error) {
    throw Error(std::string(error.what()) + "; --cluster-dns and --proxy can name the addresses");
  }
  return endpoints;
}

}  // namespace postern
