#include "proxy/dns/cache.hpp"

#include <algorithm>

namespace postern {

const std::vector<Address>* DnsCache::find(const std::string& name, Deadline now) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end() || found->second->expires <= now) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return &entries_.front().addresses;
}

void DnsCache::store(const std::string& name, std::vector<Address> addresses, std::chrono::seconds ttl,
                     Deadline now) {
  forget(name);
  if (addresses.empty() || ttl.count() <= 0) return;
  if (entries_.size() >= capacity_) forget(entries_.back().name);
  entries_.push_front({name, std::move(addresses), now + std::min(ttl, max_ttl)});
  by_name_.emplace(name, entries_.begin());
}

void DnsCache::forget(const std::string& name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return;
  const auto entry = found->second;
  by_name_.erase(found);
  entries_.erase(entry);
}

}  // namespace postern
