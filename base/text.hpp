#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace postern {

// A text file as editors and shells save it (UTF-8 or UTF-16, a byte-order mark or none, any line
// ending), as UTF-8 with "\n". Throws, naming `path`, if it is not text.
std::string decode_text(std::string bytes, const std::string& path);

// Removes white space at both ends, including the invisible kinds that pasting brings along.
std::string_view trim(std::string_view text);

// Returns the text before the first `separator`, and leaves in `rest` what follows it.
std::string_view take_until(std::string_view& rest, char separator);

// The pieces between any of `separators`. Empty pieces are left out.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// Case, for ASCII letters only.
std::string lower(std::string_view text);
std::string upper(std::string_view text);
constexpr char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
constexpr bool equal_ignoring_case(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  for (size_t i = 0; i < left.size(); ++i) {
    if (lower_letter(left[i]) != lower_letter(right[i])) return false;
  }
  return true;
}

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_alphanumeric(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Whether `text` is 1 to 64 letters, digits, "-", "_" and ".", and starts with a letter or digit.
bool is_identifier(std::string_view text);

// Outside text made safe for a terminal, a header or a log line: printable ASCII, the rest as \xNN,
// and cut with "..." after `limit` bytes.
std::string printable(std::string_view text, size_t limit = 300);
std::string quote(std::string_view text);

// How much of the start of `text` is whole, valid UTF-8.
size_t valid_utf8_prefix(std::string_view text);

// `bytes` without the unfinished UTF-8 character that a read may have left at its end.
std::string_view without_split_character(std::string_view bytes);

// A URL's %XX as bytes. Any other "%" stays.
std::string percent_decoded(std::string_view text);

// Sixteen random hexadecimal digits.
std::string random_id();

// `text` as a JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
void append_json_string(std::string& json, std::string_view text);

// The whole of `text` as a number: no sign, no space, no overflow.
template <typename Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  if (text.empty() || text.front() == '-') return std::nullopt;
  Number number{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return number;
}

}  // namespace postern
