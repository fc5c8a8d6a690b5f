#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "allowlist/keys.hpp"
#include "allowlist/reader.hpp"
#include "deny/tiers.hpp"

namespace postern {

struct ProxyLimits {
  using Duration = std::chrono::milliseconds;

  size_t head_bytes = 65536;
  Duration head_time = std::chrono::seconds{30};       // To send a request head or a ClientHello.
  Duration keep_alive_time = std::chrono::minutes{2};  // Between a client's requests.
  Duration idle_time = std::chrono::minutes{30};       // With no byte moving either way.
  Duration connect_time = std::chrono::seconds{15};    // To resolve, and again to connect.
  Duration drain_time = std::chrono::seconds{25};      // After SIGTERM. Kubernetes allows 30.
  size_t connections = 1'000'000;                      // Lowered to what the descriptor limit allows.
  size_t client_connections = 65536;
  std::optional<uint64_t> upload_budget;
  std::optional<uint64_t> download_budget;
};

// A proxy that all outbound connections go through.
struct Parent {
  Target target;
  std::string authorization;  // A Proxy-Authorization value, or empty.
};

// "http://[user:password@]host[:port]". Errors never repeat the URL.
Parent parse_parent(std::string_view url);

enum class AuditFormat { json, squid };
constexpr AuditFormat last_enumerator(AuditFormat /*any*/) { return AuditFormat::squid; }

Cidr default_synthetic_range();

// How the engine behaves, whether it runs alone or for sandboxes.
struct ProxySettings {
  Tiers tiers;
  ListSettings lists;
  ProxyLimits limits;
  std::vector<Endpoint> dns_servers;  // Empty for those in /etc/resolv.conf.
  std::optional<Parent> parent;
  bool parent_resolves_unvetted = false;
  AuditFormat audit_format = AuditFormat::json;
  bool audits_paths = false;
  bool tallies_audit = false;                // For each run that has a listener of its own.
  std::vector<std::string> authority_files;  // From --ca.
  size_t threads = 0;                        // Zero for one on each processor that we may use.

  bool is_transparent = false;  // Whether it also serves clients that know nothing of it.
  Cidr synthetic_range = default_synthetic_range();

  std::vector<Cidr> clients;  // Empty for all.
  std::vector<PublicKey> grant_keys;
  bool require_grant = false;
};

}  // namespace postern
