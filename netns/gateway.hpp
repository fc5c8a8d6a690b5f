#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "base/fd.hpp"
#include "net/sockets/transparent.hpp"
#include "netns/links.hpp"
#include "netns/plan.hpp"
#include "netns/ruleset.hpp"

namespace postern {

class Gateway;

// A sandbox's network namespace and its one link. It must not outlive its gateway.
class SandboxLink {
 public:
  SandboxLink(const SandboxLink&) = delete;
  SandboxLink& operator=(const SandboxLink&) = delete;
  ~SandboxLink();

  const Fd& space() const { return space_; }
  const LinkPlan& plan() const { return plan_; }
  Endpoint proxy() const;

  // Makes the link. Until then the namespace has only loopback.
  void connect();

  // Leads these ranges to the gateway too. Any thread may call this.
  void add_routes(const std::vector<Cidr>& ranges) const;

  // The socket that listens at proxy(). It is bound to this very link, so it never accepts another
  // sandbox's connection, not even one from a later holder of the same address.
  Fd take_listener() { return std::move(listener_); }
  // Those for transparent connections, if the gateway has such. They are bound to the link too.
  std::optional<TransparentSockets> take_transparent_sockets() { return std::exchange(transparent_, std::nullopt); }

 private:
  friend class Gateway;
  SandboxLink(Gateway& gateway, unsigned slot) : gateway_(gateway), slot_(slot), plan_(plan_link(slot)) {}

  Gateway& gateway_;
  unsigned slot_;
  LinkPlan plan_;
  std::set<Cidr> routes_;
  unsigned index_ = 0;  // Of the gateway's end, once the firewall admits it.
  Fd space_;
  Fd listener_;
  std::optional<TransparentSockets> transparent_;
};

// A network namespace with no uplink, in which the links of all sandboxes end.
//
// The thread that makes a Gateway moves into it and stays. From then on it has no way to the host's
// network, and neither has anything that it starts, whatever goes wrong. Any thread may call it.
class Gateway {
 public:
  explicit Gateway(uint16_t proxy_port, bool wants_transparency = false, unsigned slots = LinkPlan::slot_count);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;

  // A namespace from which, once it is connected, TCP to the proxy's port on its link is all that passes. With
  // transparent connections, DNS to the gateway and TCP along `routes` end at the proxy too.
  std::unique_ptr<SandboxLink> add_sandbox(std::set<Cidr> routes = {});

  // Whether it has transparent connections, which are wanted and which the kernel can do. Known from the first link
  // on.
  bool is_transparent() const { return is_transparent_; }

  // A namespace with loopback only.
  static Fd isolated_sandbox();

  const Fd& space() const { return space_; }

 private:
  friend class SandboxLink;
  void install_ruleset();
  unsigned take_slot();
  void connect(SandboxLink& link);
  void admit(unsigned index, unsigned slot);
  void revoke_closed_links();

  std::recursive_mutex turn_;
  uint16_t proxy_port_;
  std::atomic<bool> is_transparent_;
  unsigned slots_;
  Fd space_;
  Links links_;
  std::optional<Ruleset> ruleset_;  // Installed for the first link.
  // Never that of the link's other end: the kernel would then take up to a second to notice the carrier.
  unsigned next_index_ = 1000;
  unsigned unused_from_ = 0;
  std::deque<unsigned> freed_;
  std::map<unsigned, unsigned> admitted_;  // The slot of each link, by its index.
  std::vector<std::pair<unsigned, unsigned>>
      finished_sandbox_;  // The index and slot of links that the firewall still has.
};

}  // namespace postern
