#include "proxy/http/rewrite.hpp"

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

bool is_passed_on(const Head& head, std::string_view name) {
  const auto is_any_of = [name](const auto&... ours) { return (equal_ignoring_case(name, ours) || ...); };
  return !is_any_of("connection", "proxy-connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
                    "content-length", "proxy-authorization", "proxy-authenticate", "proxy-authentication-info") &&
         !head.has_connection_option(name);
}

void append_field(std::string& out, std::string_view name, std::string_view value) {
  append_all(out, name, ": ", value, "\r\n");
}

void append_upgrade(std::string& out, const Head& head) {
  append_field(out, "Connection", "Upgrade");
  for (const Field& field : head.fields) {
    if (equal_ignoring_case(field.name, "upgrade")) append_field(out, field.name, field.value);
  }
}

void append_ending(std::string& out, const Head& head, const Framing& framing) {
  if (framing.length) append_field(out, "Content-Length", std::to_string(*framing.length));
  if (framing.kind == Framing::Kind::chunked) {
    const std::string others{head.status != 0 ? other_transfer_codings(head) : ""};
    append_field(out, "Transfer-Encoding", others.empty() ? "chunked" : others + ", chunked");
  }
  append_field(out, "Via", head.is_http10 ? "1.0 postern" : "1.1 postern");
  out += "\r\n";
}

void append_parent_credentials(std::string& out, const ParentHop& parent) {
  if (!parent.authorization.empty()) append_field(out, "Proxy-Authorization", parent.authorization);
}

}  // namespace

std::string request_for_upstream(const Request& request, const Target& target, const ParentHop* parent) {
  const Head& head = request.head;
  std::string out;
  out.reserve(head.bytes.size() + 128);
  out.append(head.method).append(" ");
  if (parent != nullptr) out.append("http://").append(parent->authority);
  if (request.path.empty() && head.method == "OPTIONS") {
    if (parent == nullptr) out += '*';  // RFC 9112, section 3.2.4.
  } else if (!request.path.starts_with('/')) {
    out += '/';
  }
  out.append(request.path).append(" HTTP/1.1\r\n");

  // A signed request breaks if ":80" is dropped from a Host that the client wrote that way.
  const std::string_view written = head.find("host").value_or("");
  const bool has_port = target.port != 80 || (written.ends_with(":80") && written == target.text());
  append_field(out, "Host", has_port ? target.text() : target.host.bracketed());
  const auto forwards = request.max_forwards();
  for (const Field& field : head.fields) {
    if (!is_passed_on(head, field.name) || equal_ignoring_case(field.name, "host")) continue;
    if (forwards && equal_ignoring_case(field.name, "max-forwards")) {
      append_field(out, field.name, std::to_string(*forwards - 1));
    } else {
      append_field(out, field.name, field.value);
    }
  }
  if (head.asks_to_upgrade()) append_upgrade(out, head);
  if (parent != nullptr) append_parent_credentials(out, *parent);
  append_ending(out, head, request.framing);
  return out;
}

std::string connect_for_parent(const ParentHop& parent) {
  std::string out = "CONNECT " + parent.authority + " HTTP/1.1\r\n";
  append_field(out, "Host", parent.authority);
  append_parent_credentials(out, parent);
  return out + "\r\n";
}

Framing framing_for_client(const Framing& upstream, const Head& request) {
  if (upstream.kind == Framing::Kind::none || upstream.kind == Framing::Kind::length) return upstream;
  return {request.is_http10 ? Framing::Kind::until_close : Framing::Kind::chunked};
}

std::string response_for_client(const Head& response, const Framing& framing, bool keep_alive) {
  std::string out;
  out.reserve(response.bytes.size() + 128 +
              std::min<uint64_t>(framing.has_body() ? framing.length.value_or(0) : 0, 4096));
  append_all(out, "HTTP/1.1 ", std::to_string(response.status), " ", response.phrase, "\r\n");
  for (const Field& field : response.fields) {
    if (is_passed_on(response, field.name)) append_field(out, field.name, field.value);
  }
  if (response.status == 101) append_upgrade(out, response);
  if (response.status >= 200) append_field(out, "Connection", keep_alive ? "keep-alive" : "close");
  append_ending(out, response, framing);
  return out;
}

}  // namespace postern
