#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/http/reply.hpp"
#include "net/io/async.hpp"

namespace postern {

struct MessageField {
  std::string name;
  std::string value;
  bool is_sensitive = false;  // HTTP/2 must keep it out of its table of fields, where its presence could be probed.
};
using MessageFields = std::vector<MessageField>;

// The head of a request or a response, without what belongs to one version of HTTP or to one hop.
struct MessageHead {
  std::string method{};              // Of a request.
  std::vector<std::string> hosts{};  // Each that it names, as Host, :authority or in a URL. The first is sent on.
  std::string target{};              // The path and the query.
  int status = 0;                    // Of a response.
  std::string phrase{};
  MessageFields fields{};
  std::optional<uint64_t> length{};  // Content-Length.
  bool is_websocket = false;         // It asks for that protocol, or switches to it.
  bool accepts_trailers = false;
  bool closes = false;  // Over HTTP/1, no exchange may follow this one.

  std::optional<std::string_view> find(std::string_view name) const;
  void remove(std::string_view name);
};

// The next piece of a message. A head comes together with as much of the body as is at hand. After a response with
// the status 101, the content in both directions is that of the new protocol.
struct Part {
  enum class Fault {
    none,
    closed,
    unprocessed,  // The server says that it has not acted on the request.
    needs_http1,  // The same, and that the request must come over HTTP/1.1.
    malformed,
    too_large,
  };

  std::optional<MessageHead> head{};
  std::string content{};
  MessageFields trailers{};  // Only in the last part.
  bool is_last = false;
  Fault fault = Fault::none;
  std::string_view problem{};

  static Part of(Fault fault, std::string_view problem = {}) { return {.fault = fault, .problem = problem}; }
  static Part of(const Reply& reply);

  bool has_failed() const { return fault != Fault::none; }
  size_t size() const;  // About what it would take in HTTP/1.1.
};

// One side of one exchange. From a client it reads the request and writes the response, and towards an origin it
// does the reverse. One coroutine may read while another writes. Destroying it early tells the peer of a failure.
class MessageStream {
 public:
  MessageStream() = default;
  MessageStream(const MessageStream&) = delete;
  MessageStream& operator=(const MessageStream&) = delete;
  virtual ~MessageStream() = default;

  virtual Awaitable<Part> read() = 0;
  // Returns once the part is on its way, so that memory stays bounded. False if it cannot be sent.
  virtual Awaitable<bool> write(const Part& part) = 0;

  // Makes every call fail, those that are waiting too, until resume().
  virtual void interrupt() = 0;
  virtual void resume() = 0;

  // Calls `action`, which must not wait, if the peer cancels the exchange. HTTP/1 has no way to.
  virtual void on_cancel(std::function<void()> /*action*/) {}
  // Tells a client that its request was not acted on, where the protocol can. See is_declined.
  virtual void decline(Part::Fault /*why*/) {}
};

// Whether a request that has failed so may be sent again, whatever its method.
inline bool is_declined(Part::Fault fault) {
  return fault == Part::Fault::unprocessed || fault == Part::Fault::needs_http1;
}

// Whether a field describes one connection or a message's framing, and so is never passed on as it came.
bool is_hop_by_hop(std::string_view name);

}  // namespace postern
