#include "proxy/dns/resolver.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace postern {
namespace {

using Status = DnsReply::Status;

Resolution ready(Resolved resolved) { return std::make_shared<std::optional<Resolved>>(std::move(resolved)); }

Resolved failure_of(const DnsReply& v4, const DnsReply& v6) {
  const DnsReply& telling = v4.status == Status::nothing ? v6 : v4;
  if (telling.status == Status::timed_out) return {{}, Reason::dns_timeout};
  return {{}, Reason::dns_error, telling.problem};
}

}  // namespace

struct Resolver::Lookup {
  std::string name;
  asio::steady_timer patience;
  std::shared_ptr<AresChannel> channel;  // Kept until we are done, even if resolv.conf changes.
  std::optional<DnsReply> v4{};
  std::optional<DnsReply> v6{};
  std::vector<std::weak_ptr<Wakeup>> waiting{};
  std::optional<Resolved> result{};
};

Resolution Resolver::find(const Host& host, const std::shared_ptr<Wakeup>& wakeup) {
  if (host.address()) return ready({{*host.address()}});
  const std::string& name = host.text();
  if (const auto* listed = hosts_.find(name)) return ready({*listed});
  if (const auto* cached = cache_.find(name, Clock::now())) return ready({*cached});

  const auto running = lookups_.find(name);
  if (running == lookups_.end() && lookups_.size() >= max_lookups) return ready({{}, Reason::overloaded});
  const std::shared_ptr<Lookup> lookup = running == lookups_.end() ? start(name) : running->second;
  lookup->waiting.push_back(wakeup);
  return {lookup, &lookup->result};
}

std::shared_ptr<AresChannel> Resolver::current_channel() {
  const auto configuration = stamp_of("/etc/resolv.conf");
  if (!channel_ || configuration != configuration_) channel_ = std::make_shared<AresChannel>(loop_, servers_);
  configuration_ = configuration;
  return channel_;
}

std::shared_ptr<Resolver::Lookup> Resolver::start(const std::string& name) {
  auto lookup = std::make_shared<Lookup>(Lookup{name, asio::steady_timer{loop_}, current_channel()});
  for (const int family : {AF_INET, AF_INET6}) {
    lookup->channel->query(name, family, [this, family, weak = std::weak_ptr{lookup}](DnsReply reply) {
      if (const auto alive = weak.lock()) take_reply(alive, family, std::move(reply));
    });
  }
  ++lookups_made_;
  return lookups_[name] = lookup;
}

void Resolver::take_reply(const std::shared_ptr<Lookup>& lookup, int family, DnsReply reply) {
  (family == AF_INET ? lookup->v4 : lookup->v6) = std::move(reply);
  if (lookup->v4 && lookup->v6) return finish(*lookup);
  if (!lookup->v4 || lookup->v4->status != Status::found) return;
  lookup->patience.expires_after(ipv6_patience);
  lookup->patience.async_wait([this, weak = std::weak_ptr{lookup}](boost::system::error_code /*error*/) {
    if (const auto alive = weak.lock()) finish(*alive);
  });
}

void Resolver::finish(Lookup& lookup) {
  if (lookup.result) return;
  const DnsReply& v4 = *lookup.v4;
  const DnsReply v6 = lookup.v6.value_or(DnsReply{Status::timed_out});
  Resolved resolved;
  std::chrono::seconds ttl = DnsCache::max_ttl;
  for (const DnsReply* reply : {&v6, &v4}) {
    resolved.addresses.insert(resolved.addresses.end(), reply->addresses.begin(), reply->addresses.end());
    if (reply->status == Status::found) ttl = std::min(ttl, reply->ttl);
  }
  // Half an answer must not hide the other half for long.
  const auto is_sure = [](const DnsReply& reply) {
    return reply.status == Status::found || reply.status == Status::nothing;
  };
  if (!is_sure(v6)) ttl = std::min(ttl, std::chrono::seconds{10});
  if (is_sure(v4)) cache_.store(lookup.name, resolved.addresses, ttl, Clock::now());

  lookup.result = resolved.addresses.empty() ? failure_of(v4, v6) : std::move(resolved);
  for (const auto& waiting : lookup.waiting) {
    if (const auto wakeup = waiting.lock()) wakeup->notify();
  }
  lookups_.erase(lookup.name);
}

}  // namespace postern
