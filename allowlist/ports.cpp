#include "allowlist/ports.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

uint16_t parse_port(std::string_view text) {
  const auto port = parse_number<uint16_t>(text);
  if (!port || *port == 0) {
    throw Error(quote(text) + " is not a port from 1 to 65535; write ports like 443, 443,8443, 8000-8100 or *");
  }
  return *port;
}

}  // namespace

Ports Ports::parse(std::string_view text) {
  if (text == "*") return all();
  Ranges ranges;
  do {
    const std::string_view range = take_until(text, ',');
    const size_t dash = range.find('-');
    const uint16_t first = parse_port(range.substr(0, dash));
    const uint16_t last = dash == std::string_view::npos ? first : parse_port(range.substr(dash + 1));
    if (first > last) throw Error("the port range " + quote(range) + " runs backwards; put the lower port first");
    ranges.emplace_back(first, last);
  } while (!text.empty());
  return Ports{std::move(ranges)};
}

bool Ports::contains(uint16_t port) const {
  return std::ranges::any_of(ranges_,
                             [&](const auto& range) { return range.first <= port && port <= range.second; });
}

}  // namespace postern
