#include "proxy/messages/http1.hpp"

#include <algorithm>
#include <boost/beast/http/status.hpp>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using Fault = Part::Fault;
using Kind = Framing::Kind;

bool lists(const Head& head, std::string_view name, std::string_view token) {
  const auto is_token = [&](std::string_view word) { return equal_ignoring_case(word, token); };
  return std::ranges::any_of(split(head.find(name).value_or(""), ", \t"), is_token);
}

MessageHead from_http1(const Head& head, const Framing& framing) {
  MessageHead made{std::string(head.method), {}, std::string(head.target), head.status, std::string(head.phrase)};
  made.fields.reserve(head.fields.size());
  for (const Field& field : head.fields) {
    if (!is_hop_by_hop(field.name) && !head.has_connection_option(field.name))
      made.fields.push_back({std::string(field.name), std::string(field.value)});
  }
  made.length = framing.length;
  return made;
}

MessageHead request_from(const Head& head, const Framing& framing) {
  MessageHead made = from_http1(head, framing);
  if (const std::optional<Url> url = head.target.starts_with('/') ? std::nullopt : split_url(head.target)) {
    made.hosts.emplace_back(url->authority);
    made.target = (url->path.starts_with('/') ? "" : "/") + std::string(url->path);
  }
  if (const auto host = head.find("host")) made.hosts.emplace_back(*host);
  // Any other protocol, such as h2c, would carry requests that nobody judges.
  made.is_websocket =
      head.asks_to_upgrade() && head.method == "GET" && !framing.has_body() && lists(head, "upgrade", "websocket");
  made.accepts_trailers = lists(head, "te", "trailers");
  return made;
}

MessageFields parse_trailers(std::string_view lines) {
  const auto is_in_name = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  MessageFields fields;
  for (std::string_view line : split(lines, "\n")) {
    const std::string_view name = take_until(line, ':');
    if (!name.empty() && std::ranges::all_of(name, is_in_name) && !is_hop_by_hop(name))
      fields.push_back({std::string(name), std::string(trim(line))});
  }
  return fields;
}

void append_fields(std::string& out, const MessageFields& fields) {
  for (const MessageField& field : fields) append_all(out, field.name, ": ", field.value, "\r\n");
}

// A body that is all at hand needs no chunks.
Framing framing_of(const Part& part) {
  if (part.head->length) return {Kind::length, part.head->length};
  return part.is_last && part.trailers.empty() ? Framing{Kind::length, part.content.size()}
                                               : Framing{Kind::chunked};
}

}  // namespace

Part Http1Stream::begin_reading(MessageHead head, const Framing& framing) {
  body_.emplace(framing, BodyDecoder::Trailers::kept);
  Part part{std::move(head)};
  take_body(part);
  return part;
}

void Http1Stream::take_body(Part& part) {
  std::string_view input = stream_->buffered();
  const bool is_valid = body_->decode(input, part.content);
  stream_->consume(stream_->buffered().size() - input.size());
  if (!is_valid) part = Part::of(Fault::malformed, "its chunks are broken");
  if (!is_valid || !body_->done()) return;
  part.is_last = has_read_all_ = true;
  part.trailers = parse_trailers(body_->trailers());
  if (body_->was_repaired()) close_afterwards();
}

Awaitable<Part> Http1Stream::read_body() {
  for (Part part;;) {
    take_body(part);
    if (!part.content.empty() || part.is_last || part.has_failed()) co_return part;
    const Io io = co_await stream_->fill();
    if (io == Io::failed || (io == Io::ended && !body_->end_of_input())) co_return Part::of(Fault::closed);
  }
}

void Http1Stream::begin_writing(std::string& out, const MessageHead& head, const Framing& framing) {
  leaving_ = framing;
  append_fields(out, head.fields);
  if (head.is_websocket) out += "Upgrade: websocket\r\nConnection: Upgrade\r\n";
  if (!keeps_alive_ && !head.is_websocket) out += "Connection: close\r\n";
  if (framing.length) append_all(out, "Content-Length: ", std::to_string(*framing.length), "\r\n");
  if (framing.kind == Kind::chunked) out += "Transfer-Encoding: chunked\r\n";
  out += "\r\n";
}

Awaitable<bool> Http1Stream::write_body(std::string out, const Part& part) {
  if (leaving_.kind == Kind::length) {
    // Bytes beyond the length would be read as the next message.
    if (part.content.size() > *leaving_.length || (part.is_last && part.content.size() < *leaving_.length))
      co_return false;
    *leaving_.length -= part.content.size();
  }
  if (leaving_.kind == Kind::chunked) append_chunk(out, part.content, false);
  if (leaving_.kind == Kind::length || leaving_.kind == Kind::until_close) out += part.content;
  if (leaving_.kind == Kind::chunked && part.is_last) {
    out += "0\r\n";
    append_fields(out, part.trailers);
    out += "\r\n";
  }
  const Io io = co_await stream_->write(out);
  if (io != Io::ok) co_return false;
  has_written_all_ = part.is_last;
  if (part.is_last && leaving_.kind == Kind::until_close) co_await stream_->end_sending();
  co_return true;
}

void Http1Stream::switch_protocols() {
  leaving_ = {Kind::until_close};
  body_.emplace(leaving_);
  keeps_alive_ = has_read_all_ = has_written_all_ = false;
}

Http1ServerStream::Http1ServerStream(std::shared_ptr<Stream> stream, const HeadRead& request)
    : Http1Stream(std::move(stream)), is_http10_(request.head.is_http10) {
  const Head& head = request.head;
  const auto framing = request_framing(head);
  if (request.status != HeadRead::Status::ok) {
    first_ = Part::of(request.status == HeadRead::Status::too_large ? Fault::too_large : Fault::malformed,
                      request.problem);
  } else if (const auto* bad = std::get_if<Malformed>(&framing)) {
    first_ = Part::of(Fault::malformed, bad->problem);
  } else if (head.count("host") > 1) {
    first_ = Part::of(Fault::malformed, "Host is given twice");
  } else {
    first_ = begin_reading(request_from(head, std::get<Framing>(framing)), std::get<Framing>(framing));
  }
  wants_only_head_ = head.method == "HEAD";
  accepts_trailers_ = first_->head && first_->head->accepts_trailers;
  if (is_http10_ || !head.keeps_alive()) close_afterwards();
}

Awaitable<Part> Http1ServerStream::take_first() { co_return *std::exchange(first_, std::nullopt); }

Awaitable<Part> Http1ServerStream::read() { return first_ ? take_first() : read_body(); }

Framing Http1ServerStream::framing_for(const Part& part) const {
  const MessageHead& head = *part.head;
  if (head.status < 200 || head.status == 204) return {};
  if (wants_only_head_ || head.status == 304) return {Kind::none, head.length};
  const bool may_have_trailers = accepts_trailers_ && !(part.is_last && part.trailers.empty());
  const Framing framing = may_have_trailers ? Framing{Kind::chunked} : framing_of(part);
  return is_http10_ && framing.kind == Kind::chunked ? Framing{Kind::until_close} : framing;
}

Awaitable<bool> Http1ServerStream::write(const Part& part) {
  namespace http = boost::beast::http;
  std::string out;
  const bool is_interim = part.head && part.head->status < 200;
  if (part.head && !(is_interim && is_http10_)) {
    const MessageHead& head = *part.head;
    const std::string_view usual = http::obsolete_reason(http::int_to_status(static_cast<unsigned>(head.status)));
    out.reserve(part.size() + 128);
    append_all(out, "HTTP/1.1 ", std::to_string(head.status), " ", head.phrase.empty() ? usual : head.phrase,
               "\r\n");
    if (!is_interim && (head.closes || !has_read_all())) close_afterwards();
    begin_writing(out, head, framing_for(part));
    has_begun_ = !is_interim || head.is_websocket;
    if (head.is_websocket) switch_protocols();
  }
  return write_body(std::move(out), part);
}

Http1ClientStream::~Http1ClientStream() {
  if (!has_written_all()) stream().reset();
  if (!keeps_connection() || !stream().buffered().empty() || stream().is_interrupted()) stream().close();
}

Awaitable<bool> Http1ClientStream::write(const Part& part) {
  std::string out;
  if (part.head) {
    const MessageHead& head = *part.head;
    wants_only_head_ = head.method == "HEAD";
    wants_websocket_ = head.is_websocket;
    out.reserve(part.size() + 128);
    append_all(out, head.method, " ", parent_ ? "http://" + parent_->authority : "", head.target,
               " HTTP/1.1\r\nHost: ", head.hosts.at(0), "\r\n");
    if (parent_ && !parent_->authorization.empty())
      append_all(out, "Proxy-Authorization: ", parent_->authorization, "\r\n");

    Framing framing = framing_of(part);
    const bool expects_body = head.method == "POST" || head.method == "PUT" || head.method == "PATCH";
    if (!expects_body && !head.length && !framing.has_body()) framing = {};
    // A server that ignores such a body would take it for the next request, which nobody has judged.
    if (!expects_body && framing.has_body()) close_afterwards();
    // TE must be named in Connection (RFC 9110, section 10.1.4), and some servers see "close" only if it is alone.
    if (head.accepts_trailers && !head.is_websocket && keeps_alive()) out += "TE: trailers\r\nConnection: TE\r\n";
    begin_writing(out, head, framing);
  }
  return write_body(std::move(out), part);
}

Awaitable<Part> Http1ClientStream::read_response() {
  HeadReader reader{wants_only_head_ ? MessageKind::response_without_body : MessageKind::response, max_head_bytes_};
  std::optional<HeadRead> read;
  for (Io io = Io::ok; io == Io::ok && !(read = reader.take_from(stream()));) io = co_await stream().fill();
  if (!read) co_return Part::of(Fault::closed);
  if (read->status != HeadRead::Status::ok) co_return Part::of(Fault::malformed, read->problem);

  const Head& head = read->head;
  const Framing framing = std::get<Framing>(response_framing(head, wants_only_head_ ? "HEAD" : ""));
  MessageHead response = from_http1(head, framing);
  if (head.was_repaired) close_afterwards();
  if (head.status == 101) {
    if (!wants_websocket_ || !equal_ignoring_case(head.find("upgrade").value_or(""), "websocket"))
      co_return Part::of(Fault::malformed, "it switches protocols unasked");
    response.is_websocket = has_response_ = true;
    switch_protocols();
  }
  if (head.status < 200) co_return Part{std::move(response)};
  if (framing.has_body() && !other_transfer_codings(head).empty())
    co_return Part::of(Fault::malformed, "it has a Transfer-Encoding that was not asked for");
  if (!head.keeps_alive() || framing.kind == Kind::until_close) close_afterwards();
  response.closes = !keeps_alive();
  has_response_ = true;
  co_return begin_reading(std::move(response), framing);
}

}  // namespace postern
