#include "netns/ruleset.hpp"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/set.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include <algorithm>
#include <cstddef>
#include <new>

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

template <auto Free, typename Handle>
auto own(Handle* handle) {
  if (handle == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Handle, FreeWith<Free>>{handle};
}

// Changes that the kernel applies all together or not at all.
class Transaction {
 public:
  Transaction() { nftnl_batch_begin(batch_.next(), 0); }

  nlmsghdr* add(uint16_t operation) {
    const uint16_t flags = operation == NFT_MSG_DELSETELEM ? NLM_F_ACK : NLM_F_ACK | NLM_F_CREATE;
    return nftnl_nlmsg_build_hdr(batch_.next(), operation, NFPROTO_INET, flags, 0);
  }

  void commit(Netlink& netlink, std::string_view action) {
    nftnl_batch_end(batch_.next(), 0);
    netlink.transact(batch_, action);
  }

 private:
  NetlinkBatch batch_;
};

// One rule, as a list of steps that load registers and test them.
class RuleBuilder {
 public:
  explicit RuleBuilder(const char* chain) {
    nftnl_rule_set_str(rule_.get(), NFTNL_RULE_TABLE, table_name);
    nftnl_rule_set_str(rule_.get(), NFTNL_RULE_CHAIN, chain);
  }

  void load_meta(uint32_t key, uint32_t into) {
    nftnl_expr* step = add("meta");
    nftnl_expr_set_u32(step, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(step, NFTNL_EXPR_META_DREG, into);
  }

  void load_header(uint32_t header, uint32_t offset, uint32_t size, uint32_t into) {
    nftnl_expr* step = add("payload");
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_BASE, header);
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_LEN, size);
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_DREG, into);
  }

  template <typename Value>
  void require_equal(uint32_t loaded, Value value) {
    nftnl_expr* step = add("cmp");
    nftnl_expr_set_u32(step, NFTNL_EXPR_CMP_SREG, loaded);
    nftnl_expr_set_u32(step, NFTNL_EXPR_CMP_OP, NFT_CMP_EQ);
    nftnl_expr_set(step, NFTNL_EXPR_CMP_DATA, &value, sizeof value);
  }

  void require_in_set(uint32_t first_loaded) {
    nftnl_expr* step = add("lookup");
    nftnl_expr_set_u32(step, NFTNL_EXPR_LOOKUP_SREG, first_loaded);
    nftnl_expr_set_str(step, NFTNL_EXPR_LOOKUP_SET, set_name);
  }

  void accept(Transaction& transaction) {
    nftnl_expr* step = add("immediate");
    nftnl_expr_set_u32(step, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(step, NFTNL_EXPR_IMM_VERDICT, NF_ACCEPT);
    nftnl_rule_nlmsg_build_payload(transaction.add(NFT_MSG_NEWRULE), rule_.get());
  }

 private:
  nftnl_expr* add(const char* kind) {
    nftnl_expr* step = own<nftnl_expr_free>(nftnl_expr_alloc(kind)).release();
    nftnl_rule_add_expr(rule_.get(), step);
    return step;
  }

  std::unique_ptr<nftnl_rule, FreeWith<nftnl_rule_free>> rule_ = own<nftnl_rule_free>(nftnl_rule_alloc());
};

auto links_set() {
  auto set = own<nftnl_set_free>(nftnl_set_alloc());
  nftnl_set_set_str(set.get(), NFTNL_SET_TABLE, table_name);
  nftnl_set_set_str(set.get(), NFTNL_SET_NAME, set_name);
  return set;
}

void add_table_and_set(Transaction& transaction) {
  const auto table = own<nftnl_table_free>(nftnl_table_alloc());
  nftnl_table_set_str(table.get(), NFTNL_TABLE_NAME, table_name);
  nftnl_table_nlmsg_build_payload(transaction.add(NFT_MSG_NEWTABLE), table.get());

  // The kernel ignores the key's type. These are nft's numbers, so that `nft list ruleset` can show it.
  constexpr uint32_t iface_index = 20;
  constexpr uint32_t ipv4_addr = 7;
  const auto set = links_set();
  nftnl_set_set_u32(set.get(), NFTNL_SET_ID, 1);
  nftnl_set_set_u32(set.get(), NFTNL_SET_KEY_TYPE, iface_index << 12 | ipv4_addr << 6 | ipv4_addr);
  nftnl_set_set_u32(set.get(), NFTNL_SET_KEY_LEN, sizeof(LinkKey));
  nftnl_set_nlmsg_build_payload(transaction.add(NFT_MSG_NEWSET), set.get());
}

void add_dropping_chain(Transaction& transaction, const char* name, uint32_t hook) {
  const auto chain = own<nftnl_chain_free>(nftnl_chain_alloc());
  nftnl_chain_set_str(chain.get(), NFTNL_CHAIN_TABLE, table_name);
  nftnl_chain_set_str(chain.get(), NFTNL_CHAIN_NAME, name);
  nftnl_chain_set_str(chain.get(), NFTNL_CHAIN_TYPE, "filter");
  nftnl_chain_set_u32(chain.get(), NFTNL_CHAIN_HOOKNUM, hook);
  nftnl_chain_set_s32(chain.get(), NFTNL_CHAIN_PRIO, 0);
  nftnl_chain_set_u32(chain.get(), NFTNL_CHAIN_POLICY, NF_DROP);
  nftnl_chain_nlmsg_build_payload(transaction.add(NFT_MSG_NEWCHAIN), chain.get());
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
  RuleBuilder rule{direction.chain};
  rule.load_meta(NFT_META_NFPROTO, NFT_REG32_00);
  rule.require_equal(NFT_REG32_00, uint8_t{NFPROTO_IPV4});
  rule.load_meta(NFT_META_L4PROTO, NFT_REG32_00);
  rule.require_equal(NFT_REG32_00, uint8_t{IPPROTO_TCP});
  rule.load_header(NFT_PAYLOAD_TRANSPORT_HEADER, direction.proxy_port, 2, NFT_REG32_00);
  rule.require_equal(NFT_REG32_00, htons(proxy_port));
  rule.load_meta(direction.link, NFT_REG32_00);
  rule.load_header(NFT_PAYLOAD_NETWORK_HEADER, direction.sandbox_address, 4, NFT_REG32_01);
  rule.load_header(NFT_PAYLOAD_NETWORK_HEADER, direction.gateway_address, 4, NFT_REG32_02);
  rule.require_in_set(NFT_REG32_00);
  rule.accept(transaction);
}

}  // namespace

Ruleset::Ruleset(uint16_t proxy_port) : netlink_(NETLINK_NETFILTER) {
  Transaction transaction;
  add_table_and_set(transaction);
  add_dropping_chain(transaction, "forward", NF_INET_FORWARD);
  for (const Direction& direction : {from_sandbox, to_sandbox}) {
    add_dropping_chain(transaction, direction.chain, direction.hook);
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

  Transaction transaction;
  nftnl_set_elems_nlmsg_build_payload(transaction.add(operation), set.get());
  transaction.commit(netlink_, "change the gateway's firewall");
}

}  // namespace postern
