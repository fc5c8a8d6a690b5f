#include "allowlist/target.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace postern {
namespace {

std::optional<uint16_t> port_of_scheme(std::string_view scheme) {
  if (scheme == "http" || scheme == "ws") return 80;
  if (scheme == "https" || scheme == "wss") return 443;
  if (scheme == "ssh") return 22;
  if (scheme == "git") return 9418;
  return std::nullopt;
}

}  // namespace

ParsedTarget parse_authority(std::string_view authority, std::optional<uint16_t> default_port) {
  if (authority.find('@') != std::string_view::npos)
    return BadTarget{"a target cannot hold a user name or password"};
  const size_t colon = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  const std::string_view written_host = authority.substr(0, colon);
  const std::string_view written_port = colon == std::string_view::npos ? "" : authority.substr(colon + 1);
  if (written_port.find(':') != std::string_view::npos) return BadTarget{"an IPv6 address needs [brackets]"};

  std::optional<Host> host = Host::parse(written_host);
  if (!host) {
    const auto disguised = disguised_address(written_host);
    if (disguised) return BadTarget{"write an IPv4 address as four plain decimal numbers", disguised};
    return BadTarget{"the host is neither a valid name nor an address"};
  }
  const auto port = written_port.empty() ? default_port : parse_number<uint16_t>(written_port);
  if (!port || *port == 0) return BadTarget{"it needs a port from 1 to 65535"};
  return Target{std::move(*host), *port};
}

std::optional<Url> split_url(std::string_view text) {
  const size_t scheme_size = text.find("://");
  if (scheme_size == std::string_view::npos || scheme_size == 0) return std::nullopt;
  const std::string_view scheme = text.substr(0, scheme_size);
  if (!std::ranges::all_of(scheme, [](char c) { return is_alphanumeric(c) || c == '+' || c == '-'; }))
    return std::nullopt;
  text.remove_prefix(scheme_size + 3);
  text = text.substr(0, text.find('#'));
  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  return Url{lower(scheme), authority, text.substr(authority.size())};
}

ParsedTarget parse_target(std::string_view text) {
  if (const auto url = split_url(text)) return parse_authority(url->authority, port_of_scheme(url->scheme));
  if (const auto address = parse_address(text)) return Target{Host{*address}, 443};
  return parse_authority(text, 443);
}

}  // namespace postern
