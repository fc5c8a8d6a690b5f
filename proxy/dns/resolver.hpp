#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "allowlist/policy.hpp"
#include "proxy/dns/ares_channel.hpp"
#include "proxy/dns/cache.hpp"
#include "proxy/dns/hosts.hpp"
#include "proxy/dns/resolved.hpp"
#include "proxy/settings.hpp"

namespace postern {

// Empty until the answer is there.
using Resolution = std::shared_ptr<const std::optional<Resolved>>;

// Turns hosts into addresses: from /etc/hosts, the cache or DNS. Concurrent lookups of one name share
// their queries. It takes only a target that the allowlist has admitted, or the operator's parent.
class Resolver {
 public:
  static constexpr size_t max_lookups = 8192;
  // Some networks drop AAAA queries. With IPv4 addresses in hand we wait only this long for more.
  static constexpr std::chrono::milliseconds ipv6_patience{250};

  Resolver(asio::io_context& loop, std::vector<Endpoint> servers) : loop_(loop), servers_(std::move(servers)) {}

  // If the answer is not there at once, `wakeup` is notified when it is.
  Resolution resolve(const Admitted& admitted, const std::shared_ptr<Wakeup>& wakeup) {
    return find(admitted.target().host, wakeup);
  }
  Resolution resolve(const Parent& parent, const std::shared_ptr<Wakeup>& wakeup) {
    return find(parent.target.host, wakeup);
  }

  uint64_t lookups_made() const { return lookups_made_; }

 private:
  struct Lookup;

  Resolution find(const Host& host, const std::shared_ptr<Wakeup>& wakeup);
  std::shared_ptr<Lookup> start(const std::string& name);
  void take_reply(const std::shared_ptr<Lookup>& lookup, int family, DnsReply reply);
  void finish(Lookup& lookup);
  std::shared_ptr<AresChannel> current_channel();

  asio::io_context& loop_;
  std::vector<Endpoint> servers_;
  HostsFile hosts_;
  DnsCache cache_;
  std::optional<FileStamp> configuration_;
  std::shared_ptr<AresChannel> channel_;
  std::unordered_map<std::string, std::shared_ptr<Lookup>> lookups_;
  uint64_t lookups_made_ = 0;
};

}  // namespace postern
