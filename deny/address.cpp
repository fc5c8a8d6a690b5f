#include "deny/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "base/text.hpp"

namespace postern {
namespace {

constexpr size_t v4_offset = 12;

bool starts_with(const Address::Bytes& bytes, std::initializer_list<uint8_t> prefix) {
  return std::equal(prefix.begin(), prefix.end(), bytes.begin());
}

// The C parsers stop at a zero byte, and inet_aton at a space, and ignore what follows.
bool has_only_address_characters(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return is_alphanumeric(c) || c == '.' || c == ':'; });
}

}  // namespace

Address Address::v4(uint32_t number) {
  const uint32_t network_order = htonl(number);
  return from_octets({reinterpret_cast<const uint8_t*>(&network_order), 4});
}

Address Address::from_octets(std::span<const uint8_t> octets) {
  Bytes bytes{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  std::ranges::copy(octets, bytes.end() - octets.size());
  return Address{bytes};
}

uint32_t Address::v4_number() const {
  uint32_t network_order = 0;
  std::memcpy(&network_order, &bytes_[v4_offset], sizeof network_order);
  return ntohl(network_order);
}

bool Address::is_unspecified() const {
  return std::ranges::all_of(octets(), [](uint8_t octet) { return octet == 0; });
}

bool Address::is_loopback() const { return is_v4() ? octets()[0] == 127 : *this == parse_address("::1"); }

std::span<const uint8_t> Address::octets() const { return std::span{bytes_}.subspan(is_v4() ? v4_offset : 0); }

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  if (!is_v4()) return ::inet_ntop(AF_INET6, bytes_.data(), buffer.data(), buffer.size());
  char* end = buffer.data();  // inet_ntop would use sprintf, and this is in every audit record twice.
  for (const uint8_t octet : octets()) {
    end = std::to_chars(end, end + 3, octet).ptr;
    *end++ = '.';
  }
  return {buffer.data(), end - 1};
}

std::optional<Address> Address::embedded_v4() const {
  if (is_v4()) return std::nullopt;
  if (starts_with(bytes_, {0x20, 0x02})) return from_octets(std::span{bytes_}.subspan(2, 4));
  const bool compatible = starts_with(bytes_, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  const bool translated = starts_with(bytes_, {0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 0, 0});
  const bool nat64 = starts_with(bytes_, {0, 0x64, 0xFF, 0x9B, 0, 0, 0, 0, 0, 0, 0, 0});
  if (compatible || translated || nat64) return from_octets(std::span{bytes_}.subspan(v4_offset));
  return std::nullopt;
}

std::optional<Address> parse_address(std::string_view text) {
  if (text.size() >= INET6_ADDRSTRLEN || !has_only_address_characters(text)) return std::nullopt;
  const bool v6 = text.find(':') != std::string_view::npos;
  Address::Bytes bytes{};
  if (::inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1) return std::nullopt;
  return Address::from_octets(std::span{bytes}.first(v6 ? 16 : 4));
}

std::optional<Address> parse_odd_ipv4(std::string_view text) {
  in_addr address{};
  if (!has_only_address_characters(text) || ::inet_aton(std::string(text).c_str(), &address) == 0)
    return std::nullopt;
  return Address::v4(ntohl(address.s_addr));
}

std::string Endpoint::text() const {
  return (address.is_v4() ? address.text() : '[' + address.text() + ']') + ':' + std::to_string(port);
}

std::optional<Endpoint> parse_endpoint(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (bracketed != (host.find(':') != std::string_view::npos)) return std::nullopt;
  const auto address = parse_address(host);
  const auto port = parse_number<uint16_t>(text.substr(colon + 1));
  if (!address || !port) return std::nullopt;
  return Endpoint{*address, *port};
}

}  // namespace postern
