#include "allowlist/host.hpp"

#include <idn2.h>

#include <algorithm>
#include <memory>

#include "base/fd.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr size_t max_name_bytes = 253;
constexpr size_t max_label_bytes = 63;

// Lower-case ASCII without the final dot, or "" if IDNA rejects it.
std::string to_ascii(std::string_view text) {
  std::string ascii;
  if (std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; })) {
    ascii = lower(text);
  } else if (text.size() <= 4 * max_name_bytes && text.find('\0') == std::string_view::npos) {
    char* converted = nullptr;
    const int status =
        ::idn2_to_ascii_8z(std::string(text).c_str(), &converted, IDN2_NONTRANSITIONAL | IDN2_NFC_INPUT);
    const std::unique_ptr<char, FreeWith<::idn2_free>> owner{converted};
    if (status == IDN2_OK) ascii = lower(converted);
  }
  if (ascii.ends_with('.')) ascii.pop_back();
  return ascii;
}

bool is_label(std::string_view label) {
  const auto fits = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; };
  return !label.empty() && label.size() <= max_label_bytes && std::ranges::all_of(label, fits);
}

bool is_number(std::string_view label) {
  if (label.starts_with("0x")) return label.find_first_not_of("0123456789abcdef", 2) == std::string_view::npos;
  return std::ranges::all_of(label, is_digit);
}

}  // namespace

std::optional<std::string> parse_name(std::string_view text) {
  std::string name = to_ascii(text);
  if (name.empty() || name.size() > max_name_bytes || name.ends_with('.')) return std::nullopt;
  std::string_view label;
  for (std::string_view rest = name; !rest.empty();) {
    label = take_until(rest, '.');
    if (!is_label(label)) return std::nullopt;
  }
  if (is_number(label)) return std::nullopt;
  return name;
}

std::optional<Address> disguised_address(std::string_view text) { return parse_odd_ipv4(to_ascii(text)); }

bool is_localhost(std::string_view name) { return name == "localhost" || name.ends_with(".localhost"); }

std::optional<Host> Host::parse(std::string_view text) {
  if (auto name = parse_name(text)) return Host{std::move(*name)};
  if (text.starts_with('[') && text.ends_with(']') && text.find(':') != std::string_view::npos) {
    text = text.substr(1, text.size() - 2);
  }
  if (const auto address = parse_address(text)) return Host{*address};
  return std::nullopt;
}

std::string Host::bracketed() const { return address_ && !address_->is_v4() ? '[' + text_ + ']' : text_; }

}  // namespace postern
