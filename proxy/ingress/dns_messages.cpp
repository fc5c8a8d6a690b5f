#include "proxy/ingress/dns_messages.hpp"

#include <byteswap.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace postern::dns {
namespace {

constexpr size_t header_bytes = 12;
constexpr size_t max_name_bytes = 255;
constexpr size_t max_label_bytes = 63;
constexpr uint16_t is_response = 0x8000;
constexpr uint16_t opcode_bits = 0x7800;
constexpr uint16_t is_authoritative = 0x0400;
constexpr uint16_t recursion_desired = 0x0100;
constexpr uint16_t recursion_available = 0x0080;
constexpr uint16_t type_a = 1;
constexpr uint16_t type_ptr = 12;
constexpr uint16_t type_opt = 41;
constexpr uint16_t any_type_or_class = 255;
constexpr uint16_t class_internet = 1;
constexpr uint16_t ttl_seconds = 60;
constexpr uint16_t dnssec_ok = 0x8000;
constexpr uint16_t udp_payload_bytes = 1232;

// The name with which `question` begins, and how many bytes it takes. It cannot be compressed, since no name comes
// before it. (ares_expand_name would end the name at a label that is one NUL byte.)
std::optional<std::pair<std::string, size_t>> read_name(std::string_view question) {
  question = question.substr(0, max_name_bytes);
  std::vector<std::string> labels;
  for (size_t at = 0; at < question.size();) {
    const size_t size = static_cast<uint8_t>(question[at++]);
    if (size == 0) return std::pair{join(labels, "."), at};
    if (size > max_label_bytes) break;
    std::string& label = labels.emplace_back(printable(lower(question.substr(at, size))));
    std::ranges::replace(label, '.', '?');
    at += size;
  }
  return std::nullopt;
}

// Where the name at `at` ends, which may be beyond the bytes.
size_t skip_name(std::string_view bytes, size_t at) {
  while (at < bytes.size()) {
    const size_t size = static_cast<uint8_t>(bytes[at++]);
    if (size == 0) break;
    if (size > max_label_bytes) return at + 1;  // A pointer.
    at += size;
  }
  return at;
}

void read_edns(std::string_view bytes, Query& query) {
  constexpr size_t fixed_record_bytes = 10;  // The type, the class, the TTL and the length of the data.
  size_t at = header_bytes;
  for (size_t left = read_16(bytes.substr(4)); left > 0 && at < bytes.size(); --left) at = skip_name(bytes, at) + 4;
  for (size_t left = read_16(bytes.substr(6)) + read_16(bytes.substr(8)) + read_16(bytes.substr(10)); left > 0;
       --left) {
    at = skip_name(bytes, at);
    if (at + fixed_record_bytes > bytes.size()) return;
    const std::string_view record = bytes.substr(at);
    at += fixed_record_bytes + read_16(record.substr(8));
    if (read_16(record) != type_opt) continue;
    if (record[5] != 0) query.problem = Code::bad_version;
    if (query.edns_flags) query.problem = Code::format_error;
    query.edns_flags = read_16(record.substr(6));
  }
}

Query read_question(std::string_view bytes) {
  const std::string header{bytes.substr(0, header_bytes)};
  if ((read_16(bytes.substr(2)) & opcode_bits) != 0) return {header, Code::not_implemented};
  const auto name = read_16(bytes.substr(4)) == 1 ? read_name(bytes.substr(header_bytes)) : std::nullopt;
  const size_t end = header_bytes + (name ? name->second : 0);
  if (!name || bytes.size() < end + 4) return {header, Code::format_error};
  const auto covers = [&](size_t at, uint16_t wanted) {
    return read_16(bytes.substr(at)) == wanted || read_16(bytes.substr(at)) == any_type_or_class;
  };
  const bool is_internet = covers(end + 2, class_internet);
  return {std::string(bytes.substr(0, end + 4)), Code::no_error, name->first, is_internet && covers(end, type_a),
          is_internet && covers(end, type_ptr)};
}

std::string write_answer(const Query& query, Code code, uint16_t type = 0, std::string_view data = {}) {
  const std::string_view start = query.start;
  const auto number =
      static_cast<unsigned>(code);  // The header has its low four bits, and the OPT record the rest.
  const unsigned flags = (read_16(start.substr(2)) & (opcode_bits | recursion_desired)) | is_response |
                         is_authoritative | recursion_available | (number & 0xF);
  std::string answer;
  append_all(answer, start.substr(0, 2), bytes_of_16(flags), bytes_of_16(start.size() > header_bytes ? 1 : 0),
             bytes_of_16(type != 0 ? 1 : 0), bytes_of_16(0), bytes_of_16(query.edns_flags ? 1 : 0),
             start.substr(header_bytes));
  constexpr uint16_t name_in_question = 0xC000 + header_bytes;
  if (type != 0)
    append_all(answer, bytes_of_16(name_in_question), bytes_of_16(type), bytes_of_16(class_internet),
               bytes_of_16(0), bytes_of_16(ttl_seconds), bytes_of_16(data.size()), data);
  if (query.edns_flags)
    append_all(answer, std::string(1, '\0'), bytes_of_16(type_opt), bytes_of_16(udp_payload_bytes),
               bytes_of_16(number >> 4 << 8), bytes_of_16(*query.edns_flags & dnssec_ok), bytes_of_16(0));
  return answer;
}

}  // namespace

std::optional<Query> parse_query(std::string_view bytes) {
  if (bytes.size() < header_bytes || (read_16(bytes.substr(2)) & is_response) != 0) return std::nullopt;
  Query query = read_question(bytes);
  read_edns(bytes, query);
  return query;
}

std::optional<Address> parse_reverse_name(std::string_view name) {
  constexpr std::string_view zone = ".in-addr.arpa";
  const std::optional<Address> reversed =
      name.ends_with(zone) ? parse_address(name.substr(0, name.size() - zone.size())) : std::nullopt;
  if (!reversed || !reversed->is_v4()) return std::nullopt;
  return Address::v4(bswap_32(reversed->v4_number()));
}

std::string answer_with(const Query& query, Code code) { return write_answer(query, code); }

std::string answer_with(const Query& query, const Address& address) {
  if (!query.asks_for_address) return write_answer(query, Code::no_error);
  return write_answer(query, Code::no_error, type_a, std::string(address.octets().begin(), address.octets().end()));
}

std::string answer_with(const Query& query, const Host& name) {
  if (!query.asks_for_name) return write_answer(query, Code::no_error);
  std::string labels;
  for (const std::string_view label : split(name.text(), "."))
    labels.append(1, static_cast<char>(label.size())).append(label);
  return write_answer(query, Code::no_error, type_ptr, labels + '\0');
}

}  // namespace postern::dns
