#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "deny/address.hpp"
#include "net/http/body.hpp"
#include "net/http/reply.hpp"
#include "net/io/stream.hpp"

namespace postern {

// Thrown when the client is gone, or has stalled for too long, so that nothing more can be said to it.
struct PeerGone : std::exception {};

// One request to an HttpServer, and its response.
class Exchange {
 public:
  // The longest that a client may send or take nothing in the middle of a body.
  static constexpr std::chrono::seconds stall_timeout{60};

  Exchange(Stream& stream, const Address& client, Head request, const Framing& framing);

  const Head& request() const { return request_; }
  const Framing& framing() const { return framing_; }
  const Address& client() const { return client_; }

  // For a handler that takes the connection over, or watches it.
  Stream& stream() { return stream_; }

  // The next piece of the request's body, or nothing at its end. Throws a Refusal if its chunks are malformed.
  Awaitable<std::optional<std::string>> read_body();

  Awaitable<void> respond(Reply reply);

  // A 200 whose body follows in pieces. Without a length it is chunked, which HTTP/1.0 cannot do: that throws a
  // Refusal. A body that is not ended is seen to be cut off.
  Awaitable<void> begin_response(std::string fields, std::optional<uint64_t> length);
  Awaitable<void> write_body(std::string_view bytes);
  Awaitable<void> end_response();

  // For a handler that has answered with 101 by itself.
  void note_upgrade() { status_ = 101; }

  // Whole lines, for whatever response follows.
  void add_fields(std::string_view fields) { fields_ += fields; }

  // Makes this request the connection's last.
  void close_afterwards() { is_last_ = true; }

  int status() const { return status_; }  // Zero until the response has begun.
  bool connection_is_reusable() const { return is_complete_ && keeps_alive(); }

 private:
  Awaitable<void> write(std::string_view bytes);
  bool keeps_alive() const { return !is_last_ && request_.keeps_alive() && body_.done(); }

  Stream& stream_;
  Address client_;
  Head request_;
  Framing framing_;
  std::string fields_;
  BodyDecoder body_;
  bool expects_continue_;
  int status_ = 0;
  bool is_chunked_ = false;
  bool is_complete_ = false;
  bool is_last_ = false;
};

}  // namespace postern
