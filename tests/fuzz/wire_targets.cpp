// What a workload, an origin or a visitor sends.

#include "base/text.hpp"
#include "proxy/http/request.hpp"
#include "proxy/http/rewrite.hpp"
#include "proxy/ingress/dns_messages.hpp"
#include "proxy/ingress/socks_messages.hpp"
#include "proxy/inspection/client_hello.hpp"
#include "service/preview/route.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/client_hello.hpp"

namespace postern::fuzz {
namespace {

std::optional<Head> head_in(MessageKind kind, std::string_view bytes) {
  const std::optional<size_t> end = find_head_end(bytes);
  std::optional<size_t> bytewise;
  for (size_t size = 1; size <= bytes.size() && !bytewise; ++size)
    bytewise = find_head_end(bytes.substr(0, size), size - 1);
  require(bytewise == end, "a head ends at one place, however it is split");
  if (!end) return std::nullopt;
  std::variant<Head, Malformed> head = parse_head(kind, bytes.substr(0, *end));
  return head.index() == 0 ? std::optional{std::get<Head>(std::move(head))} : std::nullopt;
}

// What we send must be one head, which nobody can read in two ways.
Head written_head(MessageKind kind, std::string_view bytes) {
  require(find_head_end(bytes) == bytes.size() && bytes.find('\0') == std::string_view::npos, "we write one head");
  for (size_t i = 1; i < bytes.size(); ++i)
    require((bytes[i - 1] == '\r') == (bytes[i] == '\n'), "its lines end in CRLF");
  std::optional<Head> head = head_in(kind, bytes);
  require(head.has_value(), "it is well formed");
  require(head->count("content-length") + head->count("transfer-encoding") <= 1, "it has one framing");
  return std::move(*head);
}

void request(std::string_view bytes) {
  std::optional<Head> head = head_in(MessageKind::request, bytes);
  if (!head) return;
  proxy_password(head->find("proxy-authorization").value_or(""));
  const auto understood = understand_request(std::move(*head));
  const auto* found = std::get_if<Request>(&understood);
  if (found == nullptr || found->is_connect() || found->target.index() != 0) return;
  const auto& target = std::get<0>(found->target);
  const Head sent = written_head(MessageKind::request, request_for_upstream(*found, target, nullptr));
  const ParsedTarget host = parse_authority(sent.find("host").value_or(""), 80);
  require(sent.count("host") == 1 && host.index() == 0 && std::get<0>(host) == target, "Host is what was judged");
  require(!sent.find("proxy-authorization"), "no grant is passed on");
  const auto framing = request_framing(sent);
  require(framing.index() == 0 && std::get<0>(framing).has_body() == found->framing.has_body() &&
              std::get<0>(framing).length.value_or(0) == found->framing.length.value_or(0),
          "the origin sees the body end where we do");
}

void response(std::string_view bytes) {
  const std::optional<Head> head = head_in(MessageKind::response, bytes);
  if (!head) return;
  const auto framing = response_framing(*head, "GET");
  if (framing.index() != 0) return;
  const Head asked = head_in(MessageKind::request, "GET / HTTP/1.1\r\n\r\n").value();
  const Head sent = written_head(MessageKind::response,
                                 response_for_client(*head, framing_for_client(std::get<0>(framing), asked), true));
  require(!sent.was_repaired || !other_transfer_codings(sent).empty(), "what we write needs no repair");
  require(sent.status == head->status, "the status is passed on");
  const std::string previewed = head_for_client(*head, {std::string(32, 'a'), "/", true});
  require(find_head_end(previewed) == previewed.size(), "the router writes one head");
}

void visit(std::string_view bytes) {
  const std::optional<Head> head = head_in(MessageKind::request, bytes);
  const std::optional<ServiceRoute> route =
      head && request_framing(*head).index() == 0 ? find_service(*head) : std::nullopt;
  if (!route) return;
  require(is_service_name(route->name), "a route names a service");
  require(own_origin(*head, *route).value_or("").find_first_of("\r\n") == std::string::npos,
          "a location is one line");
  written_head(MessageKind::request, head_for_service(*head, *route, {}));
}

// The content and what is left over, or nothing if it is broken.
std::optional<std::string> decoded(std::string_view bytes, size_t step) {
  BodyDecoder decoder{{Framing::Kind::chunked}};
  std::string content;
  std::string held;
  for (size_t at = 0; at < bytes.size(); at += step) {
    held += bytes.substr(at, step);
    std::string_view input = held;
    if (!decoder.decode(input, content)) return std::nullopt;
    held.erase(0, held.size() - input.size());
  }
  return content + (decoder.done() ? "|done|" : "|more|") + held;
}

void chunks(std::string_view bytes) {
  const std::optional<std::string> whole = decoded(bytes, bytes.size());
  require(decoded(bytes, 1) == whole && decoded(bytes, 7) == whole, "chunks decode alike, however they are split");
  std::string framed;
  append_chunk(framed, bytes, true);
  require(decoded(framed, framed.size()) == std::string(bytes) + "|done|", "our own chunks decode");
}

void hello(std::string_view bytes) {
  using Finding = HelloReader::Finding;
  HelloReader at_once;
  HelloReader bytewise;
  Finding found = Finding::undecided;
  for (size_t size = 1; size <= bytes.size() && (found == Finding::undecided || found == Finding::incomplete);
       ++size)
    found = bytewise.read(bytes.substr(0, size));
  require(at_once.read(bytes) == found && at_once.server_name() == bytewise.server_name(),
          "a hello reads alike, however it is split");
}

void dns_query(std::string_view bytes) {
  const std::optional<dns::Query> query = dns::parse_query(bytes);
  if (!query) return;
  dns::parse_reverse_name(query->name);
  for (const std::string& answer : {answer_with(*query, query->problem), answer_with(*query, Address::v4(1))}) {
    require(answer.size() < 512 && answer.starts_with(bytes.substr(0, 2)),
            "an answer fits any client, and has the query's id");
    require(!dns::parse_query(answer), "an answer is never answered");
  }
  if (query->problem != dns::Code::no_error || !parse_name(query->name)) return;
  std::string labels;
  for (const std::string_view label : split(query->name, "."))
    labels.append(1, static_cast<char>(label.size())).append(label);
  require(lower(bytes.substr(12)).starts_with(labels + '\0'),
          "the name that is judged is the one that was asked for");
}

void socks_message(std::string_view bytes) {
  const auto check = [&](auto parse) {
    const size_t size = parse(bytes).size;
    require(size <= bytes.size(), "a message lies within what has come");
    if (size == 0) return;
    require(parse(bytes.substr(0, size)).size == size && parse(bytes.substr(0, size - 1)).size == 0,
            "a message ends at one place, however it is split");
  };
  check(socks::parse_greeting);
  check(socks::parse_login);
  check(socks::parse_request);
}

}  // namespace

std::vector<Target> wire_targets() {
  const std::string name(32, 'a');
  return {
      {"request",
       request,
       {"POST http://a.test:81/p?q HTTP/1.1\r\nHost: b\r\nContent-Length: 3\r\nConnection: close, x\r\nX: "
        "y\r\n\r\n",
        "PUT http://[::2] HTTP/1.1\r\nHost: b\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n",
        "OPTIONS http://a.test HTTP/1.1\r\nHost: a\r\nMax-Forwards: 2\r\nConnection: upgrade\r\nUpgrade: w\r\n\r\n",
        "CONNECT a.test:443 HTTP/1.0\r\nProxy-Authorization: Basic YTpi\r\n\r\n"}},
      {"response",
       response,
       {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nSet-Cookie: a=b; Domain=c; Path=/\r\nLocation: /x\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\nTransfer-Encoding: gzip;q=1, Chunked\r\nno field\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: a, b, c, d, e, f, g, h\r\n\r\n",
        "HTTP/1.0 404\nTransfer-Encoding: chunked\nA: b\n c\n\n",
        "HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: w\r\n\r\n", "HTTP/1.0 404\n:a\n\n"}},
      {"visit",
       visit,
       {"GET /" + name +
            "/p?q HTTP/1.1\r\nHost: 127.0.0.1:80\r\nAccept: text/html\r\nSec-Fetch-Mode: navigate\r\n\r\n",
        "POST /" + name + "/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 1\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: " + name + ".localhost\r\nCookie: a=b\r\nContent-Length: 1\r\n\r\n"}},
      {"dns",
       dns_query,
       {"id\1\0\0\1\0\0\0\0\0\0\2db\1\0\4test\0\0\1\0\1"s, "id\1\0\0\1\0\0\0\0\0\0\2Db\4test\0\0\1\0\1"s,
        "id\1\0\0\1\0\0\0\0\0\0\0011\0010\0010\00210\7in-addr\4arpa\0\0\14\0\1"s,
        "id\1\0\0\1\0\0\0\0\0\1\1a\0\0\1\0\1\0\0\51\2\0\0\0\200\0\0\0"s,
        "id\1\0\0\1\0\0\0\0\0\0\1a\300\14\0\1\0\1"s}},
      {"socks",
       socks_message,
       {"\5\2\0\2"s, "\1\3run\2pw"s, "\5\1\0\3\6a.test\0\120"s, "\5\1\0\1\12\0\0\1\0\120"s}},
      {"chunks", chunks, {"3;a=\"b\"\r\nabc\r\nA\r\n0123456789\r\n0\r\nT: v\r\n\r\nnext"}},
      {"hello",
       hello,
       {test::client_hello("a.test"), test::client_hello("b.test", 40), test::client_hello(""), "SSH-2.0"}},
  };
}

}  // namespace postern::fuzz
