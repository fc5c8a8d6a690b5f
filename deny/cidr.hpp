#pragma once

#include <span>
#include <string>
#include <string_view>

#include "deny/address.hpp"

namespace postern {

// A range of addresses of one family: "::/0" holds no IPv4 address.
class Cidr {
 public:
  Cidr() = default;
  explicit Cidr(const Address& address);        // That address alone.
  Cidr(const Address& address, unsigned bits);  // The range around it; `bits` counts within its family.

  const Address& first() const { return first_; }
  unsigned bits() const { return bits_; }
  bool is_single() const { return bits_ == first_.octets().size() * 8; }
  bool contains(const Address& address) const;
  bool contains(const Cidr& other) const { return other.bits_ >= bits_ && contains(other.first_); }
  std::string text() const;

  auto operator<=>(const Cidr&) const = default;

 private:
  Address first_;
  unsigned bits_ = 128;
};

// "203.0.113.0/24", "2001:db8::/32" or one address. Throws an Error with the likely fix.
Cidr parse_cidr(std::string_view text);

template <typename Inner>
bool any_contains(std::span<const Cidr> ranges, const Inner& inner) {
  for (const Cidr& range : ranges) {  // NOLINT(readability-use-anyofallof): keeps <algorithm> out.
    if (range.contains(inner)) return true;
  }
  return false;
}

}  // namespace postern
