#include "base/units.hpp"

#include <fmt/chrono.h>
#include <charconv>
#include <initializer_list>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

struct Unit {
  std::string_view spellings;
  double factor;
};

std::optional<uint64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units, double most) {
  text = trim(text);
  double number = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (read.ec != std::errc{}) return std::nullopt;
  const std::string suffix = lower(trim(text.substr(static_cast<size_t>(read.ptr - text.data()))));
  for (const Unit& unit : units) {
    if (unit.spellings.find('|' + suffix + '|') == std::string_view::npos) continue;
    const double value = number * unit.factor;
    if (value >= 1 && value <= most && suffix.find('|') == std::string::npos) return static_cast<uint64_t>(value);
  }
  return std::nullopt;
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  const auto size = parse_quantity(text,
                                   {{"||b|", 1},
                                    {"|k|kb|ki|kib|", 0x1p10},
                                    {"|m|mb|mi|mib|", 0x1p20},
                                    {"|g|gb|gi|gib|", 0x1p30},
                                    {"|t|tb|ti|tib|", 0x1p40}},
                                   0x1p60);
  if (!size) throw Error(quote(text) + " is not a size above zero; write it like 512K, 64M or 1.5G");
  return *size;
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  constexpr double day = 86'400'000;
  const auto count = parse_quantity(
      text, {{"|ms|", 1}, {"||s|sec|", 1000}, {"|m|min|", 60'000}, {"|h|", 3'600'000}, {"|d|", day}}, 3650 * day);
  if (!count) throw Error(quote(text) + " is not a time from 1ms to 3650d; write it like 250ms, 30s, 5m or 2h");
  return std::chrono::milliseconds{*count};
}

uint64_t parse_count(std::string_view text, uint64_t most) {
  const auto count = parse_number<uint64_t>(trim(text));
  if (!count || *count == 0 || *count > most) {
    throw Error(quote(text) + " is not a whole number from 1 to " + std::to_string(most));
  }
  return *count;
}

std::string utc_time(std::chrono::system_clock::time_point time) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
}

}  // namespace postern
