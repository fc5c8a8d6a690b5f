#pragma once

#include <chrono>
#include <list>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/fd.hpp"
#include "deny/address.hpp"

namespace postern {

// Answers, for as long as their TTL says. When it is full, the least recently used one goes.
// Failures are never kept. Answers are kept unvetted: each use vets them anew.
class DnsCache {
 public:
  static constexpr size_t default_capacity = 10'000;
  static constexpr std::chrono::seconds max_ttl{3600};

  explicit DnsCache(size_t capacity = default_capacity) : capacity_(capacity) {}

  const std::vector<Address>* find(const std::string& name, Deadline now);
  void store(const std::string& name, std::vector<Address> addresses, std::chrono::seconds ttl, Deadline now);

 private:
  struct Entry {
    std::string name;
    std::vector<Address> addresses;
    Deadline expires;
  };
  void forget(const std::string& name);

  size_t capacity_;
  std::list<Entry> entries_;  // The most recently used first.
  std::unordered_map<std::string, std::list<Entry>::iterator> by_name_;
};

}  // namespace postern
