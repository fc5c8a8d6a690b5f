#pragma once

#include <chrono>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "allowlist/grant.hpp"
#include "allowlist/policy.hpp"
#include "net/io/flow.hpp"
#include "proxy/policy/budgets.hpp"
#include "proxy/policy/lookup_history.hpp"
#include "proxy/policy/name_table.hpp"
#include "proxy/policy/questions.hpp"
#include "proxy/policy/recent_requests.hpp"
#include "proxy/policy/settings.hpp"
#include "proxy/policy/traffic.hpp"

namespace postern {

// A sandbox that has a listener of its own. It is known by that, and needs no password.
struct LinkedRun {
  std::string id;
  std::shared_ptr<const Allowlist> rules;
  bool learning = false;
  TrafficCounter traffic;
  std::shared_ptr<Usage> usage = std::make_shared<Usage>();
  std::vector<uint16_t> host_ports{};  // Of the host's loopback, from --host-port.
  std::optional<Questions> questions{};
  std::optional<RecentRequests> recent{};
  std::shared_ptr<const Allowlist> credential_hosts{};
  std::shared_ptr<LineTally> audit_tally{};
};

// What the DNS stub remembers for its clients, who are one run or one Pod.
struct StubMemory {
  StubMemory(const Cidr& range, size_t max_names, std::string salt, std::vector<std::string> search_domains = {})
      : names(range, max_names, std::move(salt)), history(std::move(search_domains)) {}

  NameTable names;
  LookupHistory history;
};

struct CheckedGrant {
  Grant grant;
  // Read by whoever first waits for it, which an I/O thread must not do if there are patterns. Null if invalid.
  std::shared_future<std::shared_ptr<const Allowlist>> rules;

  bool is_read() const { return rules.wait_for(std::chrono::seconds{0}) == std::future_status::ready; }
};

struct Inspector;

// Who is asking.
struct Caller {
  Address address;
  std::shared_ptr<LinkedRun> link{};
  std::shared_ptr<StubMemory> stub{};  // Null without transparent connections.
  std::shared_ptr<const CheckedGrant> grant{};
  std::shared_ptr<Usage> usage{};   // Only where a budget applies.
  std::string connections_token{};  // A grant for every request, from the line that opened the connection.
  std::optional<std::string> requests_token{};  // The grant for the requests within an inspected tunnel.
  std::shared_ptr<Inspector> inspector{};       // Null if none of its connections can be inspected.

  std::string run() const;
  std::string account() const;  // The run, or else the address: whom bytes and work are charged to.
};

// The lists that can change while the proxy runs. A null list is a broken one.
struct Lists {
  std::shared_ptr<const Allowlist> shared;
  std::map<Address, std::shared_ptr<const Allowlist>> by_client{};
  std::optional<std::shared_ptr<const Allowlist>> ceiling{};
  std::map<std::string, std::shared_ptr<const Allowlist>> by_run{};  // In place of the rules that it started with.
};

// Knows who may go where, now. It does no I/O. Each engine has a copy.
class Access {
 public:
  static constexpr size_t max_cached_grant_rules = 200'000;
  static constexpr std::chrono::hours budget_memory{1};  // For a client with no grant to expire.

  Access(const ProxySettings& settings, Lists lists, Budgets& budgets)
      : settings_(settings), tiers_(settings.tiers), lists_(std::move(lists)), budgets_(budgets) {}

  const Lists& lists() const { return lists_; }
  void set_lists(Lists lists) { lists_ = std::move(lists); }
  void set_own_addresses(std::vector<Address> addresses) { tiers_.own_addresses = std::move(addresses); }

  bool serves(const Address& client) const;

  // Fills in the caller's grant and usage for a new request, or says why it is refused. `password` is the grant
  // that the request itself has brought, if any.
  std::optional<Reason> identify(Caller& caller, const std::optional<std::string>& password, WallTime now);

  // Why the caller may not use the proxy any more, if that is so.
  std::optional<Reason> check_still_valid(const Caller& caller, WallTime now) const;

  // A grant that is not yet read counts as a broken list.
  Policy policy_for(const Caller& caller) const;

  // The lists of that policy that an I/O thread must not match a name against.
  std::vector<std::shared_ptr<const Allowlist>> slow_lists_for(const Caller& caller) const;

  // Whether the caller's connection to `target`, which is refused for now, may wait for an answer.
  bool may_ask(const Caller& caller, const Target& target, Reason refusal) const;

  // Charges bytes that are about to be relayed. False if they would exceed a budget.
  bool spend(const Caller& caller, Flow flow, size_t bytes) const;

 private:
  const std::shared_ptr<const Allowlist>& rules_of(const LinkedRun& run) const;
  std::shared_ptr<const CheckedGrant> check_grant(const std::string& token);

  const ProxySettings& settings_;
  Tiers tiers_;
  Lists lists_;
  Budgets& budgets_;
  std::unordered_map<std::string, std::shared_ptr<const CheckedGrant>> checked_grants_;
  size_t cached_grant_rules_ = 0;
};

}  // namespace postern
