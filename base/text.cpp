#include "base/text.hpp"

#include <sys/random.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace postern {
namespace {

using namespace std::string_view_literals;
using boost::endian::order;

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::string_view hex_digits = "0123456789abcdef";

// The name of the encoding, if it is not UTF-8. Without a mark, a zero byte gives UTF-16 away.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  if (bytes.size() < 2 || (bytes[0] == 0) == (bytes[1] == 0)) return nullptr;
  return bytes[1] == 0 ? "UTF-16LE" : "UTF-16BE";
}

// The code units of UTF-16 or UTF-32, in this machine's byte order.
template <typename Unit>
std::vector<Unit> code_units(std::string_view bytes, bool is_big_endian) {
  if (bytes.size() % sizeof(Unit) != 0) throw utf8::not_enough_room{};
  std::vector<Unit> units(bytes.size() / sizeof(Unit));
  std::memcpy(units.data(), bytes.data(), bytes.size());
  for (Unit& unit : units)
    boost::endian::conditional_reverse_inplace(unit, is_big_endian ? order::big : order::little, order::native);
  return units;
}

// Not by iconv, which loads modules: the image has none, and a confined proxy may load none.
std::string to_utf8(std::string_view bytes, const std::string& encoding, const std::string& path) {
  std::string text;
  try {
    if (encoding.starts_with("UTF-32")) {
      const auto units = code_units<uint32_t>(bytes, encoding.ends_with("BE"));
      utf8::utf32to8(units.begin(), units.end(), std::back_inserter(text));
    } else {
      const auto units = code_units<uint16_t>(bytes, encoding.ends_with("BE"));
      utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    }
  } catch (const utf8::exception&) {
    throw Error(path + " starts as " + encoding + " but does not stay so; save it as UTF-8");
  }
  return text;
}

void unify_line_endings(std::string& text) {
  size_t kept = 0;
  bool after_return = false;
  for (const char c : text) {
    if (c != '\n' || !after_return) text[kept++] = c == '\r' ? '\n' : c;
    after_return = c == '\r';
  }
  text.resize(kept);
}

void append_hex(std::string& out, char c) {
  out += hex_digits[static_cast<unsigned char>(c) >> 4];
  out += hex_digits[static_cast<unsigned char>(c) & 15];
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& path) {
  if (const char* encoding = wide_encoding(bytes)) bytes = to_utf8(bytes, encoding, path);
  if (bytes.find('\0') != std::string::npos) throw Error(path + " holds zero bytes; save it as UTF-8 text");
  if (bytes.starts_with(utf8_mark)) bytes.erase(0, utf8_mark.size());
  if (bytes.ends_with('\x1A')) bytes.pop_back();  // The end-of-file mark of Windows' `copy`.
  if (bytes.find('\r') != std::string::npos) unify_line_endings(bytes);
  return bytes;
}

std::string_view trim(std::string_view text) {
  // After ASCII: no-break space, zero-width space, ideographic space, byte-order mark.
  static constexpr std::array blanks{" "sv,  "\t"sv,       "\r"sv,           "\n"sv,           "\f"sv,
                                     "\v"sv, "\xC2\xA0"sv, "\xE2\x80\x8B"sv, "\xE3\x80\x80"sv, utf8_mark};
  const auto is_visible_ascii = [](char c) { return c >= '!' && c <= '~'; };
  while (!text.empty() && !(is_visible_ascii(text.front()) && is_visible_ascii(text.back()))) {
    const size_t before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
    if (text.size() == before) break;
  }
  return text;
}

std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const size_t end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) joined += separator;
    joined += piece;
  }
  return joined;
}

std::string upper(std::string_view text) {
  std::string changed{text};
  for (char& c : changed) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return changed;
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), lower_letter);
  return lowered;
}

bool is_identifier(std::string_view text) {
  const auto fits = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  return !text.empty() && text.size() <= 64 && is_alphanumeric(text.front()) && std::ranges::all_of(text, fits);
}

std::string printable(std::string_view text, size_t limit) {
  std::string safe;
  for (const char c : text.substr(0, limit)) {
    if (c >= ' ' && c <= '~') {
      safe += c;
    } else {
      safe += "\\x";
      append_hex(safe, c);
    }
  }
  if (text.size() > limit) safe += "...";
  return safe;
}

std::string quote(std::string_view text) { return '"' + printable(text) + '"'; }

size_t valid_utf8_prefix(std::string_view text) {
  return utf8::find_invalid(text.begin(), text.end()) - text.begin();
}

std::string_view without_split_character(std::string_view bytes) {
  for (size_t back = 1; back <= std::min<size_t>(3, bytes.size()); ++back) {
    const auto length =
        static_cast<size_t>(std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - back])));
    if (length != 1) return length > back && length <= 4 ? bytes.substr(0, bytes.size() - back) : bytes;
  }
  return bytes;
}

std::string random_id() {
  std::string id(16, '0');
  checked(::getrandom(id.data(), id.size(), 0), "get random bytes");
  for (char& digit : id) digit = "0123456789abcdef"[digit & 15];
  return id;
}

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

void append_json_string(std::string& json, std::string_view text) {
  const auto is_plain = [](char c) {
    return static_cast<unsigned char>(c) >= ' ' && c != '\x7F' && c != '"' && c != '\\';
  };
  static constexpr ByteSet plain_ascii{[](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }};
  if (plain_ascii.has_all_of(text)) return append_all(json, "\"", text, "\"");
  json += '"';
  for (size_t valid = valid_utf8_prefix(text); !text.empty();) {
    const size_t plain = std::ranges::find_if_not(text.substr(0, valid), is_plain) - text.begin();
    json += text.substr(0, plain);
    if (plain == text.size()) break;
    const char special = text[plain];
    text.remove_prefix(plain + 1);
    if (plain == valid) {
      json += "\\ufffd";
    } else if (special == '"' || special == '\\') {
      json += {'\\', special};
    } else {
      json += "\\u00";
      append_hex(json, special);
    }
    valid = plain == valid ? valid_utf8_prefix(text) : valid - plain - 1;
  }
  json += '"';
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto byte =
        text.size() >= 3 && text[0] == '%' ? parse_number<uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

}  // namespace postern
