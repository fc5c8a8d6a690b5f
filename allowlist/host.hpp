#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "deny/address.hpp"

namespace postern {

// A DNS name in its one form: lower-case ASCII (Punycode for other scripts) without a final dot. Its
// last label is never a number, so no resolver can read it as an address.
std::optional<std::string> parse_name(std::string_view text);

// The address that `text` spells in an unusual way, such as 0x7f.1 or "127.0.0.1.".
std::optional<Address> disguised_address(std::string_view text);

// "localhost" and its subdomains mean loopback wherever they are resolved (RFC 6761).
bool is_localhost(std::string_view name);

// A name or an address.
class Host {
 public:
  // A name, an IPv4 address, or an IPv6 address with or without brackets.
  static std::optional<Host> parse(std::string_view text);
  explicit Host(const Address& address) : text_(address.text()), address_(address) {}

  const std::optional<Address>& address() const { return address_; }
  std::string_view name() const { return address_ ? std::string_view{} : text_; }
  const std::string& text() const { return text_; }
  std::string bracketed() const;  // As it stands before a port.

  bool operator==(const Host& other) const { return text_ == other.text_; }

 private:
  explicit Host(std::string name) : text_(std::move(name)) {}

  std::string text_;
  std::optional<Address> address_;
};

}  // namespace postern
