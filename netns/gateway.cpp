#include "netns/gateway.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/error.hpp"
#include "deny/socket_address.hpp"
#include "netns/namespaces.hpp"

namespace postern {
namespace {

constexpr HardwareAddress both_ends{2, 0, 0, 0, 0, 1};

// Gives every link but loopback no IPv6 at all.
void disable_ipv6_on_new_links() { set_network_setting("ipv6/conf/default/disable_ipv6", "1"); }

Fd enter_gateway_namespace() {
  gain_namespace_privilege();
  Fd space = enter_new_network_namespace();
  set_network_setting("ipv4/ip_forward", "0");  // A new namespace inherits this from the host.
  set_network_setting("ipv4/conf/default/forwarding", "0");
  set_network_setting("ipv4/conf/all/arp_ignore", "1");  // ARP bypasses the inet table: answer for the link only.
  disable_ipv6_on_new_links();
  return space;
}

Fd enter_sandbox_namespace() {
  Fd space = enter_new_network_namespace();
  disable_ipv6_on_new_links();
  set_network_setting("ipv4/ip_unprivileged_port_start", "0");  // Its own servers may take port 80.
  return space;
}

enum class Use { connections, datagrams, intercepted };

Fd bind_to_link(unsigned link, const Endpoint& endpoint, Use use) {
  const int type = use == Use::datagrams ? SOCK_DGRAM : SOCK_STREAM;
  Fd socket{checked(::socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "create the proxy's listener")};
  checked(::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &link, sizeof link),
          "tie the listener to its link");
  if (const int on = 1; use == Use::intercepted)
    checked(::setsockopt(socket.get(), IPPROTO_IP, IP_TRANSPARENT, &on, sizeof on),
            "make the listener transparent");
  const SocketAddress address{endpoint};
  checked(::bind(socket.get(), address.get(), address.size()), "bind the proxy's listener");
  if (use != Use::datagrams) checked(::listen(socket.get(), SOMAXCONN), "listen for the sandbox");
  return socket;
}

}  // namespace

Endpoint SandboxLink::proxy() const { return {plan_.gateway_address, gateway_.proxy_port_}; }

void SandboxLink::connect() { gateway_.connect(*this); }

void SandboxLink::add_routes(const std::vector<Cidr>& ranges) const {
  const NamespaceVisit visit{space_};
  Links inside;
  for (const Cidr& range : ranges) {
    try {
      inside.add_route(range, plan_.gateway_address);
    } catch (const SystemError& error) {
      // gVisor's own network stack has taken the link's address away, and read the routes only once.
      if (error.number() != EEXIST && error.number() != ENETUNREACH) throw;
    }
  }
}

// The veth goes with the sandbox's namespace, in the background. Deleting it here would take 20 ms.
SandboxLink::~SandboxLink() {
  const std::lock_guard turn{gateway_.turn_};
  gateway_.admitted_.erase(index_);
  if (index_ != 0) gateway_.finished_sandbox_.emplace_back(index_, slot_);
  gateway_.freed_.push_back(slot_);
}

// Not done as each link ends: after a change to the firewall, closing its socket takes 8 ms, which a single run
// would have to wait for. Meanwhile an element admits nothing: its listener is closed, and its link's index is not
// given out again.
void Gateway::revoke_closed_links() {
  for (const auto& [index, slot] : std::exchange(finished_sandbox_, {})) {
    try {
      ruleset_->revoke(index, plan_link(slot));
    } catch (const Error&) {
      // Someone has flushed it.
    }
  }
}

// If someone has flushed the ruleset, it is installed again, for the links in use too.
void Gateway::admit(unsigned index, unsigned slot) {
  try {
    ruleset_->admit(index, plan_link(slot));
  } catch (const SystemError& error) {
    if (error.number() != ENOENT) throw;
    ruleset_ = Ruleset{proxy_port_, is_transparent_};
    for (const auto& [its_index, its_slot] : admitted_) ruleset_->admit(its_index, plan_link(its_slot));
    ruleset_->admit(index, plan_link(slot));
  }
  admitted_[index] = slot;
}

Gateway::Gateway(uint16_t proxy_port, bool wants_transparency, unsigned slots)
    : proxy_port_(proxy_port),
      is_transparent_(wants_transparency),
      slots_(slots),
      space_(enter_gateway_namespace()) {}

void Gateway::install_ruleset() {
  std::optional<Ruleset> installed;
  try {
    installed.emplace(proxy_port_, is_transparent_);
  } catch (const SystemError& error) {
    const bool lacks_expression = error.number() == ENOENT || error.number() == EOPNOTSUPP;
    if (!lacks_expression || !is_transparent_.exchange(false)) throw;
    installed.emplace(proxy_port_, false);
  }
  if (is_transparent_) {
    // Otherwise the answers to UDP would be rationed, and on older kernels out of the host's own allowance.
    set_network_setting("ipv4/icmp_ratemask", "0");
    links_.add_local_default_route();
  }
  ruleset_ = std::move(installed);
}

// The slot that has been free for longest, whose old link is most likely gone.
unsigned Gateway::take_slot() {
  if (unused_from_ < slots_) return unused_from_++;
  if (freed_.empty()) throw Error("all " + std::to_string(slots_) + " sandbox addresses are in use");
  const unsigned slot = freed_.front();
  links_.remove_if_present(plan_link(slot).gateway_name);
  freed_.pop_front();
  return slot;
}

std::unique_ptr<SandboxLink> Gateway::add_sandbox(std::set<Cidr> routes) {
  std::unique_lock turn{turn_};
  const NamespaceVisit visit{space_};
  if (!ruleset_) install_ruleset();  // Before any link exists, so no packet travels unfiltered.
  std::unique_ptr<SandboxLink> link{new SandboxLink(*this, take_slot())};
  turn.unlock();
  link->routes_ = std::move(routes);
  link->space_ = enter_sandbox_namespace();
  return link;
}

void Gateway::connect(SandboxLink& link) {
  const std::lock_guard turn{turn_};
  const LinkPlan& plan = link.plan_;
  const NamespaceVisit visit{link.space_};
  Links inside;
  enter_network_namespace(space_);
  revoke_closed_links();

  // The sandbox has no ARP, with which it could fill the table of neighbours that all namespaces share.
  const unsigned outer = next_index_++;
  links_.add_veth({plan.gateway_name, outer, both_ends}, {LinkPlan::sandbox_name, 0, both_ends, false},
                  link.space_);
  const unsigned inner = inside.index_of(LinkPlan::sandbox_name);
  links_.add_address(outer, plan.gateway_address, LinkPlan::prefix_bits);
  inside.add_address(inner, plan.sandbox_address, LinkPlan::prefix_bits);
  admit(outer, link.slot_);
  link.index_ = outer;
  links_.bring_up(outer);
  inside.bring_up(inner);
  links_.add_neighbour(outer, plan.sandbox_address, both_ends);
  links_.wait_until_running(outer);
  link.listener_ = bind_to_link(outer, link.proxy(), Use::connections);
  if (!is_transparent_) return;

  const Endpoint stub{plan.gateway_address, dns_port};
  link.transparent_ = {bind_to_link(outer, {plan.gateway_address, transparent_port}, Use::intercepted),
                       bind_to_link(outer, stub, Use::datagrams), bind_to_link(outer, stub, Use::connections)};
  for (const Cidr& range : link.routes_) inside.add_route(range, plan.gateway_address);
  // So even a socket that is not connected fails at once. gVisor's own stack gets the firewall's answer instead.
  inside.confine_udp_to(plan.gateway_address);
}

Fd Gateway::isolated_sandbox() {
  const NamespaceVisit visit;
  return enter_sandbox_namespace();
}

}  // namespace postern
