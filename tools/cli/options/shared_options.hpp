#pragma once

#include <memory>

#include "proxy/policy/settings.hpp"
#include "proxy/server/list_sources.hpp"
#include "runner/programs/host.hpp"
#include "tools/cli/options/command.hpp"

// The options that several commands have in common.

namespace postern {

// Which rules there are, and how they are read.
Options list_options(ListSources& sources, ListSettings& settings);

// The tiers and the DNS servers: all else that a verdict depends on.
Options tier_options(ProxySettings& settings);

// The parent proxy, the limits and the audit format.
Options relay_options(ProxySettings& settings);
void validate(const ProxySettings& settings);

// --transparent and --synthetic-range. What `is_transparent` holds is the default.
Options transparent_options(bool& is_transparent, Cidr& synthetic_range);

// Reads the lists once, and warns of useless rules.
std::shared_ptr<const Allowlist> load_lists(const ListSources& sources, const ListSettings& settings,
                                            const Tiers& tiers, ListReader::ReadFile read = {});

// What a command that starts sandboxes needs to know of this host.
Options host_options(HostSettings& settings);
Options service_options(HostSettings& settings);
Options limit_options(Limits& limits);
Option supervisor_socket_option(std::string& path);
Option profile_option(Profile& profile);

// "ADDRESS:PORT", "localhost:PORT", or ":PORT" for every address.
Endpoint parse_listen_address(const std::string& text);

// "HOST[:PORT]", with 443 by default.
Target parse_web_target(const std::string& text);

}  // namespace postern
