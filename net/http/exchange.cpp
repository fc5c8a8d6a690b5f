#include "net/http/exchange.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "net/http/reader.hpp"

namespace postern {

Exchange::Exchange(Stream& stream, const Address& client, Head request, const Framing& framing)
    : stream_(stream),
      client_(client),
      request_(std::move(request)),
      framing_(framing),
      body_(framing),
      expects_continue_(!request_.is_http10 &&
                        equal_ignoring_case(request_.find("expect").value_or(""), "100-continue")) {}

Awaitable<std::optional<std::string>> Exchange::read_body() {
  if (std::exchange(expects_continue_, false)) co_await write("HTTP/1.1 100 Continue\r\n\r\n");
  std::string piece;
  stream_.set_deadline(Clock::now() + stall_timeout);
  const BodyRead read = co_await postern::read_body(stream_, body_, piece);
  stream_.set_deadline(no_deadline);
  if (read == BodyRead::malformed) throw Refusal(ErrorCode::bad_request, "the body's chunks are broken");
  if (read == BodyRead::cut_short) throw PeerGone{};
  if (read == BodyRead::complete) co_return std::nullopt;
  co_return piece;
}

Awaitable<void> Exchange::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, Stream::read_bytes);
    bytes.remove_prefix(piece.size());
    stream_.set_deadline(Clock::now() + stall_timeout);
    const Io io = co_await stream_.write(piece);
    if (io != Io::ok) throw PeerGone{};
  }
  stream_.set_deadline(no_deadline);
}

Awaitable<void> Exchange::respond(Reply reply) {
  status_ = reply.status;
  reply.fields += fields_;
  const std::string bytes = reply.to_bytes(keeps_alive(), request_.method == "HEAD");
  co_await write(bytes);
  is_complete_ = true;
}

Awaitable<void> Exchange::begin_response(std::string fields, std::optional<uint64_t> length) {
  is_chunked_ = !length;
  if (is_chunked_ && request_.is_http10)
    throw Refusal(ErrorCode::bad_request, "this response is streamed, which takes HTTP/1.1");
  status_ = 200;
  fields += fields_;
  const std::string head =
      fmt::format("HTTP/1.1 200 OK\r\n{}{}\r\nConnection: {}\r\n\r\n", fields,
                  length ? fmt::format("Content-Length: {}", *length) : "Transfer-Encoding: chunked",
                  keeps_alive() ? "keep-alive" : "close");
  co_await write(head);
}

Awaitable<void> Exchange::write_body(std::string_view bytes) {
  std::string chunk;
  if (is_chunked_) {
    append_chunk(chunk, bytes, false);
    bytes = chunk;
  }
  co_await write(bytes);
  co_await yield();  // A client that always has room must not keep the thread to itself.
}

Awaitable<void> Exchange::end_response() {
  if (is_chunked_) co_await write("0\r\n\r\n");
  is_complete_ = true;
}

}  // namespace postern
