#pragma once

#include <list>

#include "proxy/messages/origin_connection.hpp"
#include "proxy/request/session.hpp"

namespace postern {

// The connections to one inspected target that serve one connection of a client. No other client ever uses them.
class Origins {
 public:
  // How the client speaks, which is how the origin is spoken to, but for the version of HTTP over TLS.
  Origins(Target target, bool is_tls, bool is_http2)
      : target_(std::move(target)), is_tls_(is_tls), is_http2_(is_http2) {}

  const Target& target() const { return target_; }

  struct Opened {
    Ending ending;
    std::shared_ptr<MessageStream> stream{};
    bool is_reused = false;
  };
  // A stream for the request that `session` is on, over a connection whose address has just been vetted.
  Awaitable<Opened> open(Session& session, const Admitted& admitted, const MessageHead& request);
  // The same where no wait is needed, which is mostly so. Null otherwise.
  std::shared_ptr<MessageStream> reuse(Session& session, const Admitted& admitted, const MessageHead& request);

  // For an origin that has answered HTTP_1_1_REQUIRED. It holds for all later requests.
  void keep_to_http1() { origin_needs_http1_ = true; }

 private:
  struct Entry {
    std::unique_ptr<OriginConnection> connection;
    std::optional<Address> address;
    std::shared_ptr<void> slot;
  };

  bool needs_http1(const MessageHead& request) const;
  Awaitable<Opened> dial(Session& session, const Admitted& admitted, OriginProtocol protocol);

  Target target_;
  bool is_tls_;
  bool is_http2_;
  std::list<std::shared_ptr<Entry>> entries_;
  size_t dials_ = 0;
  bool origin_lacks_http2_ = false;
  bool origin_needs_http1_ = false;
  std::vector<std::shared_ptr<Condition>> waiting_;  // For a dial that may give a connection for all.
};

}  // namespace postern
