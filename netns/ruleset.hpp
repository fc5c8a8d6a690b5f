#pragma once

#include <cstdint>

#include "netns/netlink.hpp"
#include "netns/plan.hpp"

namespace postern {

// The gateway's firewall, installed in the network namespace that this object is made in:
//
//   table inet postern {
//     set links { type iface_index . ipv4_addr . ipv4_addr }
//     chain input   { policy drop; tcp dport PORT iif . ip saddr . ip daddr @links accept }
//     chain output  { policy drop; tcp sport PORT oif . ip daddr . ip saddr @links accept }
//     chain forward { policy drop }
//   }
//
// A sandbox is one element of the set, so filtering costs the same however many there are.
class Ruleset {
 public:
  explicit Ruleset(uint16_t proxy_port);

  void admit(unsigned link, const LinkPlan& plan);
  void revoke(unsigned link, const LinkPlan& plan);

 private:
  void change_element(uint16_t operation, unsigned link, const LinkPlan& plan);

  Netlink netlink_;
};

}  // namespace postern
