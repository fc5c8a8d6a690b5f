#pragma once

#include <optional>
#include <string>

#include "allowlist/host.hpp"

// The DNS messages of the stub (RFC 1035, section 4, and RFC 6891). There is no I/O here.

namespace postern::dns {

enum class Code : uint8_t {
  no_error = 0,
  format_error = 1,
  server_failure = 2,
  no_such_name = 3,
  not_implemented = 4,
  bad_version = 16  // Of EDNS.
};

struct Query {
  std::string start;  // Its header and its question, which the answer repeats.
  Code problem = Code::no_error;
  std::string name{};  // In lower case and without the final dot. Unusual bytes make it no valid host name.
  bool asks_for_address = false;
  bool asks_for_name = false;
  std::optional<uint16_t> edns_flags{};  // If it has an OPT record.
};

// Nothing if the bytes deserve no answer. What follows the question may be cut short.
std::optional<Query> parse_query(std::string_view bytes);

// The address in a name such as 4.3.2.1.in-addr.arpa.
std::optional<Address> parse_reverse_name(std::string_view name);

// Each is shorter than 512 bytes. A query for another type of record gets no error and no record, since any other
// answer makes some resolvers give up the whole lookup. None has an SOA record, so no resolver keeps a refusal (RFC
// 2308, section 5) after a rule has been added.
std::string answer_with(const Query& query, Code code);
std::string answer_with(const Query& query, const Address& address);
std::string answer_with(const Query& query, const Host& name);

}  // namespace postern::dns
