#include "netns/ruleset.hpp"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include <libnftnl/set.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include <algorithm>
#include <cstddef>

#include "netns/nftables.hpp"

namespace postern {
namespace {

constexpr const char* table_name = "postern";
constexpr const char* set_name = "links";

// An element of the set. Each member fills one 32-bit register.
struct LinkKey {
  uint32_t link;
  std::array<uint8_t, 4> sandbox_address;
  std::array<uint8_t, 4> gateway_address;
};

auto links_set() {
  auto set = own<nftnl_set_free>(nftnl_set_alloc());
  nftnl_set_set_str(set.get(), NFTNL_SET_TABLE, table_name);
  nftnl_set_set_str(set.get(), NFTNL_SET_NAME, set_name);
  return set;
}

void add_table_and_set(Transaction& transaction) {
  transaction.add_table();

  // The kernel ignores the key's type. These are nft's numbers, so that `nft list ruleset` can show it.
  constexpr uint32_t iface_index = 20;
  constexpr uint32_t ipv4_addr = 7;
  const auto set = links_set();
  nftnl_set_set_u32(set.get(), NFTNL_SET_ID, 1);
  nftnl_set_set_u32(set.get(), NFTNL_SET_KEY_TYPE, iface_index << 12 | ipv4_addr << 6 | ipv4_addr);
  nftnl_set_set_u32(set.get(), NFTNL_SET_KEY_LEN, sizeof(LinkKey));
  nftnl_set_nlmsg_build_payload(transaction.add(NFT_MSG_NEWSET), set.get());
}

// Where a packet that travels one way carries the link, the proxy's port and the two addresses.
struct Direction {
  const char* chain;
  uint32_t hook;
  uint32_t link;
  uint32_t proxy_port;
  uint32_t sandbox_address;
  uint32_t gateway_address;
};
constexpr Direction from_sandbox{"input",
                                 NF_INET_LOCAL_IN,
                                 NFT_META_IIF,
                                 offsetof(tcphdr, dest),
                                 offsetof(iphdr, saddr),
                                 offsetof(iphdr, daddr)};
constexpr Direction to_sandbox{"output",
                               NF_INET_LOCAL_OUT,
                               NFT_META_OIF,
                               offsetof(tcphdr, source),
                               offsetof(iphdr, daddr),
                               offsetof(iphdr, saddr)};

void add_proxy_rule(Transaction& transaction, const Direction& direction, uint16_t proxy_port) {
  RuleBuilder rule{transaction, direction.chain};
  rule.load_meta(NFT_META_NFPROTO, NFT_REG32_00);
  rule.require_equal(NFT_REG32_00, uint8_t{NFPROTO_IPV4});
  rule.load_meta(NFT_META_L4PROTO, NFT_REG32_00);
  rule.require_equal(NFT_REG32_00, uint8_t{IPPROTO_TCP});
  rule.load_header(NFT_PAYLOAD_TRANSPORT_HEADER, direction.proxy_port, 2, NFT_REG32_00);
  rule.require_equal(NFT_REG32_00, htons(proxy_port));
  rule.load_meta(direction.link, NFT_REG32_00);
  rule.load_header(NFT_PAYLOAD_NETWORK_HEADER, direction.sandbox_address, 4, NFT_REG32_01);
  rule.load_header(NFT_PAYLOAD_NETWORK_HEADER, direction.gateway_address, 4, NFT_REG32_02);
  rule.require_in_set(NFT_REG32_00, set_name);
  rule.conclude(NF_ACCEPT);
}

}  // namespace

Ruleset::Ruleset(uint16_t proxy_port) : netlink_(NETLINK_NETFILTER) {
  Transaction transaction{table_name};
  add_table_and_set(transaction);
  transaction.add_chain("forward", NF_INET_FORWARD, NF_DROP);
  for (const Direction& direction : {from_sandbox, to_sandbox}) {
    transaction.add_chain(direction.chain, direction.hook, NF_DROP);
    add_proxy_rule(transaction, direction, proxy_port);
  }
  transaction.commit(netlink_, "install the gateway's firewall (kernel module nf_tables)");
}

void Ruleset::admit(unsigned link, const LinkPlan& plan) { change_element(NFT_MSG_NEWSETELEM, link, plan); }

void Ruleset::revoke(unsigned link, const LinkPlan& plan) { change_element(NFT_MSG_DELSETELEM, link, plan); }

void Ruleset::change_element(uint16_t operation, unsigned link, const LinkPlan& plan) {
  LinkKey key{link, {}, {}};
  std::ranges::copy(plan.sandbox_address.octets().first(4), key.sandbox_address.begin());
  std::ranges::copy(plan.gateway_address.octets().first(4), key.gateway_address.begin());
  const auto set = links_set();
  nftnl_set_elem* element = own<nftnl_set_elem_free>(nftnl_set_elem_alloc()).release();
  nftnl_set_elem_add(set.get(), element);
  nftnl_set_elem_set(element, NFTNL_SET_ELEM_KEY, &key, sizeof key);

  Transaction transaction{table_name};
  nftnl_set_elems_nlmsg_build_payload(transaction.add(operation), set.get());
  transaction.commit(netlink_, "change the gateway's firewall");
}

}  // namespace postern
