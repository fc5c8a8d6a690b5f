#pragma once

#include "runner/container/kubernetes/api.hpp"
#include "runner/programs/host.hpp"

namespace postern {

// What a Pod must reach, and what it must not.
struct ClusterEndpoints {
  std::optional<Endpoint> proxy;
  Endpoint canary;  // Ready, and open to every Pod, so only the sender's own policy can keep it out.
  std::vector<Address> dns;
};

// Asks the cluster for those that the settings do not name. Any thread may call it.
class EndpointFinder {
 public:
  EndpointFinder(ClusterApi& api, const ClusterSettings& cluster) : api_(api), cluster_(cluster) {}

  ClusterEndpoints find(NetworkMode network);
  Endpoint find_canary();

 private:
  boost::json::value ready_canary();
  std::vector<Address> resolvers_of(const boost::json::value& canary);

  ClusterApi& api_;
  const ClusterSettings& cluster_;
  std::mutex mutex_;
  std::string known_canary_;
  std::vector<Address> known_resolvers_;
};

// Throws, naming `what`, if there is none.
Address address_in(const boost::json::value& object, std::string_view pointer, const std::string& what);

}  // namespace postern
