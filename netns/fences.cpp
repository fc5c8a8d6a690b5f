#include "netns/fences.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include <array>
#include <cstddef>

#include "base/error.hpp"
#include "base/file.hpp"
#include "netns/links.hpp"
#include "netns/nftables.hpp"

namespace postern {
namespace {

constexpr uint32_t loaded = NFT_REG32_00;
constexpr uint8_t reply_direction = 1;

template <typename Value>
void require_meta(RuleBuilder& rule, uint32_t key, Value value) {
  rule.load_meta(key, loaded);
  rule.require_equal(loaded, value);
}

template <typename Value>
void require_header(RuleBuilder& rule, uint32_t header, uint32_t offset, Value value) {
  rule.load_header(header, offset, sizeof value, loaded);
  rule.require_equal(loaded, value);
}

}  // namespace

bool is_a_machines_network() {
  const std::unique_ptr<struct if_nameindex, FreeWith<::if_freenameindex>> links{::if_nameindex()};
  if (!links) throw_errno("list the network's links");
  for (const auto* link = links.get(); link->if_index != 0; ++link) {
    const std::string folder = std::string("/sys/class/net/") + link->if_name;
    if (!exists(folder) || exists(folder + "/device") || exists(folder + "/bridge")) return true;
  }
  return false;
}

void install_bridge_fence() {
  constexpr std::string_view prefix = "postern-";
  Transaction transaction{"postern_bridges"};
  transaction.replace_table();
  transaction.add_chain("input", NF_INET_LOCAL_IN, NF_ACCEPT);
  RuleBuilder rule{transaction, "input"};
  rule.load_meta(NFT_META_IIFNAME, loaded);
  rule.require_bytes(loaded, prefix.data(), prefix.size());
  rule.conclude(NF_DROP);
  Netlink netlink{NETLINK_NETFILTER};
  transaction.commit(netlink, "install the fence (it needs NET_ADMIN, and the kernel module nf_tables)");
}

void install_sidecar_fence(uid_t proxy_user, std::span<const uint16_t> served_ports) {
  Transaction transaction{"postern_fence"};
  transaction.replace_table();
  transaction.add_chain("forward", NF_INET_FORWARD, NF_DROP);
  transaction.add_chain("output", NF_INET_LOCAL_OUT, NF_DROP);
  const auto add_rule = [&](uint32_t verdict, const auto& describe) {
    RuleBuilder rule{transaction, "output"};
    describe(rule);
    rule.conclude(verdict);
  };

  add_rule(NF_ACCEPT, [&](RuleBuilder& rule) {
    require_meta(rule, NFT_META_SKUID, proxy_user);
    rule.mark_connection(loaded);
  });
  add_rule(NF_DROP, [](RuleBuilder& rule) {
    require_meta(rule, NFT_META_NFPROTO, uint8_t{NFPROTO_IPV4});
    require_header(rule, NFT_PAYLOAD_NETWORK_HEADER, offsetof(iphdr, daddr), htonl(INADDR_LOOPBACK + 10));
  });
  add_rule(NF_ACCEPT, [](RuleBuilder& rule) {
    require_meta(rule, NFT_META_OIF, Links::loopback);
    require_meta(rule, NFT_META_NFPROTO, uint8_t{NFPROTO_IPV4});
  });
  add_rule(NF_ACCEPT, [](RuleBuilder& rule) {
    require_meta(rule, NFT_META_OIF, Links::loopback);
    require_meta(rule, NFT_META_NFPROTO, uint8_t{NFPROTO_IPV6});
    require_header(rule, NFT_PAYLOAD_NETWORK_HEADER, offsetof(ip6_hdr, ip6_src), in6addr_loopback);
  });
  for (const uint8_t type : std::array<uint8_t, 3>{133, 135, 136}) {
    add_rule(NF_ACCEPT, [&](RuleBuilder& rule) {
      require_meta(rule, NFT_META_L4PROTO, uint8_t{IPPROTO_ICMPV6});
      require_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, 0, type);
    });
  }
  for (const uint16_t port : served_ports) {
    add_rule(NF_ACCEPT, [&](RuleBuilder& rule) {
      require_meta(rule, NFT_META_L4PROTO, uint8_t{IPPROTO_TCP});
      require_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(tcphdr, source), htons(port));
      rule.load_connection(NFT_CT_DIRECTION, loaded);
      rule.require_equal(loaded, reply_direction);
    });
  }
  add_rule(NF_DROP, [](RuleBuilder& rule) {
    rule.load_meta(NFT_META_SKUID, loaded);
  });  // It loads only if there is an owner.
  add_rule(NF_ACCEPT, [&](RuleBuilder& rule) {
    rule.load_connection(NFT_CT_MARK, loaded);
    rule.require_equal(loaded, proxy_user);
  });
  // A new chain's policy takes effect a moment after the chain that it replaces has gone.
  for (const char* chain : {"forward", "output"}) RuleBuilder{transaction, chain}.conclude(NF_DROP);
  Netlink netlink{NETLINK_NETFILTER};
  transaction.commit(netlink,
                     "install the fence (it needs NET_ADMIN, and the kernel modules nf_tables and nft_ct)");
}

}  // namespace postern
