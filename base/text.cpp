#include "base/text.hpp"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/error.hpp"

namespace postern {
namespace {

using namespace std::string_view_literals;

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

void append_utf8(std::string& text, uint32_t point) {
  const int trailing = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
  text += static_cast<char>(trailing == 0 ? point : 0xFF80U >> trailing | point >> 6 * trailing);
  for (int left = trailing - 1; left >= 0; --left) text += static_cast<char>(0x80 | (point >> 6 * left & 0x3F));
}

// Not by iconv, which loads modules: the image has none, and a confined proxy may load none.
std::string to_utf8(std::string_view bytes, const std::string& encoding, const std::string& path) {
  const size_t width = encoding.starts_with("UTF-32") ? 4 : 2;
  const auto require = [&](bool holds) {
    if (!holds) throw Error(path + " starts as " + encoding + " but does not stay so; save it as UTF-8");
  };
  const auto next_unit = [&, is_big_endian = encoding.ends_with("BE")] {
    require(bytes.size() >= width);
    uint32_t unit = 0;
    for (size_t i = 0; i < width; ++i)
      unit = unit << 8 | static_cast<uint8_t>(bytes[is_big_endian ? i : width - 1 - i]);
    bytes.remove_prefix(width);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    uint32_t point = next_unit();
    if (width == 2 && point >> 10 == 0xD800 >> 10) {
      const uint32_t low = next_unit();
      require(low >> 10 == 0xDC00 >> 10);
      point = 0x10000 + ((point & 0x3FF) << 10 | (low & 0x3FF));
    }
    require(point <= 0x10FFFF && point >> 11 != 0xD800 >> 11);
    append_utf8(text, point);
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

// The length of the well-formed UTF-8 sequence that starts `text`, or 0 (RFC 3629, section 4).
size_t utf8_length(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = 2U + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool out_of_range = (lead == 0xED && byte(1) > 0x9F) || (lead == 0xF4 && byte(1) > 0x8F);
  return overlong || out_of_range ? 0 : length;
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
  while (!text.empty() && !(is_alphanumeric(text.front()) && is_alphanumeric(text.back()))) {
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
  size_t size = 0;
  for (size_t length = 0; size < text.size() && (length = utf8_length(text.substr(size))) > 0;) size += length;
  return size;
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
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  const auto plain = static_cast<size_t>(std::ranges::find_if_not(text, is_plain) - text.begin());
  (json += '"') += text.substr(0, plain);
  for (text.remove_prefix(plain); !text.empty();) {
    const char c = text.front();
    const size_t length = utf8_length(text);
    if (length == 0) {
      json += "\\ufffd";
    } else if (length == 1 && (c < ' ' || c == '\x7F')) {
      json += "\\u00";
      append_hex(json, c);
    } else {
      if (c == '"' || c == '\\') json += '\\';
      json += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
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
