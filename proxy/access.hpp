#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "allowlist/grant.hpp"
#include "allowlist/policy.hpp"
#include "proxy/settings.hpp"
#include "proxy/traffic.hpp"

namespace postern {

using WallTime = std::chrono::system_clock::time_point;

// The bytes that one run has moved, over all its connections.
struct Usage {
  uint64_t up = 0;
  uint64_t down = 0;
  WallTime keep_until;
};

// A sandbox that has a listener of its own. It is known by that, and needs no password.
struct LinkedRun {
  std::string id;
  std::shared_ptr<const Allowlist> rules;
  bool learning = false;
  TrafficCounter traffic;
  std::shared_ptr<Usage> usage;  // Held, so that its budget lasts as long as the run.
};

struct CheckedGrant {
  Grant grant;
  std::shared_ptr<const Allowlist> rules;
};

// Who is asking.
struct Caller {
  Address address;
  std::shared_ptr<LinkedRun> link{};
  std::shared_ptr<const CheckedGrant> grant{};
  std::shared_ptr<Usage> usage{};   // Only where a budget applies.
  std::string connections_token{};  // A grant for every request, from the line that opened the connection.

  std::string run() const;
};

// The lists that can change while the proxy runs. A null list is a broken one.
struct Lists {
  std::shared_ptr<const Allowlist> shared;
  std::map<Address, std::shared_ptr<const Allowlist>> by_client{};
  std::optional<std::shared_ptr<const Allowlist>> ceiling{};
};

enum class Flow { up, down };

// Knows who may go where, now. It does no I/O.
class Access {
 public:
  static constexpr size_t max_cached_grant_rules = 200'000;
  static constexpr size_t max_budgets = 1'000'000;
  static constexpr std::chrono::hours budget_memory{1};  // For a client with no grant to expire.

  Access(const ProxySettings& settings, Lists lists)
      : settings_(settings), tiers_(settings.tiers), lists_(std::move(lists)) {}

  const Lists& lists() const { return lists_; }
  void set_lists(Lists lists) { lists_ = std::move(lists); }
  void set_own_addresses(std::vector<Address> addresses) { tiers_.own_addresses = std::move(addresses); }

  bool serves(const Address& client) const;

  // Fills in the caller's grant and usage for a new request. `listed` if it may go on.
  Reason identify(Caller& caller, std::optional<std::string_view> proxy_authorization, WallTime now);

  // `listed` while the caller's right to use the proxy still holds.
  Reason standing(const Caller& caller, WallTime now) const;

  Policy policy_for(const Caller& caller) const;

  // Charges bytes that are about to be relayed. False if they would exceed a budget.
  bool spend(const Caller& caller, Flow flow, size_t bytes) const;

  void forget_old_budgets(WallTime now);

 private:
  std::shared_ptr<const CheckedGrant> check_grant(const std::string& token);

  const ProxySettings& settings_;
  Tiers tiers_;
  Lists lists_;
  std::unordered_map<std::string, std::shared_ptr<const CheckedGrant>> checked_grants_;
  size_t cached_grant_rules_ = 0;
  std::unordered_map<std::string, std::shared_ptr<Usage>> budgets_;
};

}  // namespace postern
