#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace postern {

// An IPv4 or IPv6 address. An IPv4-mapped IPv6 address (::ffff:a.b.c.d) is the IPv4 address: the
// kernel dials it as that, so there is no second form to overlook.
class Address {
 public:
  using Bytes = std::array<uint8_t, 16>;

  Address() = default;  // "::"
  explicit Address(const Bytes& bytes) : bytes_(bytes) {}
  static Address v4(uint32_t number);
  static Address from_octets(std::span<const uint8_t> octets);  // Four or sixteen, in network order.

  bool is_v4() const { return std::memcmp(bytes_.data(), "\0\0\0\0\0\0\0\0\0\0\xFF\xFF", 12) == 0; }
  uint32_t v4_number() const;  // Of an IPv4 address, as v4() takes it.
  bool is_unspecified() const;
  bool is_loopback() const;
  const Bytes& bytes() const { return bytes_; }  // IPv4 in its mapped form.
  std::span<const uint8_t> octets() const;       // Four or sixteen, in network order.
  std::string text() const;

  // The IPv4 address that this one is a route to: IPv4-compatible, translated, NAT64 or 6to4.
  std::optional<Address> embedded_v4() const;

  auto operator<=>(const Address&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's.

 private:
  Bytes bytes_{};
};

// Four decimal numbers without leading zeros, or IPv6 without brackets or zone.
std::optional<Address> parse_address(std::string_view text);

// Whatever else C libraries read as IPv4: 2130706433, 0x7f.1, 0177.0.0.1, 127.1.
std::optional<Address> parse_odd_ipv4(std::string_view text);

struct Endpoint {
  Address address;
  uint16_t port = 0;

  std::string text() const;                           // 203.0.113.7:443 or [2001:db8::1]:443
  auto operator<=>(const Endpoint&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's.
};

std::optional<Endpoint> parse_endpoint(std::string_view text);

}  // namespace postern
