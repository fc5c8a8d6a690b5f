#include "proxy/request/origins.hpp"

#include "base/text.hpp"
#include "proxy/request/inspector.hpp"
#include "proxy/request/upstream.hpp"

namespace postern {
namespace {

// A connection that takes no further requests lasts for as long as its streams do.
std::shared_ptr<MessageStream> keeping(std::shared_ptr<MessageStream> stream, std::shared_ptr<void> connection) {
  const auto both = std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<MessageStream>>>(
      std::move(connection), std::move(stream));
  return {both, both->second.get()};
}

Awaitable<OriginHandshake> shake_hands(Session& session, Stream& stream, credentials::TakeOver order) {
  Inspector& inspector = *session.caller().inspector;
  if (inspector.credentials && !inspector.credentials->placeholders_for(order.target).empty())
    return inspector.credentials->hand_over(stream, std::move(order));
  return agree_with_origin(stream, order.protocol, inspector.origin_trust, order.target.host.text());
}

StreamSettings stream_settings_for(Session& session) {
  Admission& wide_windows = session.engine().shared().wide_windows;
  return {session.limits().head_bytes,
          [&wide_windows, client = session.caller().address] { return take_shared(wide_windows, client); }};
}

}  // namespace

// NTLM and Negotiate log a connection in, which HTTP/2 does not allow.
bool Origins::needs_http1(const MessageHead& request) const {
  return origin_needs_http1_ || request.is_websocket ||
         authenticates_connection(request.find("authorization").value_or(""));
}

std::shared_ptr<MessageStream> Origins::reuse(Session& session, const Admitted& admitted,
                                              const MessageHead& request) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto place = next++;
    const std::shared_ptr<Entry>& entry = *place;
    OriginConnection& connection = *entry->connection;
    const bool is_usable =
        connection.takes_requests() &&
        (!entry->address ||
         !session.policy().vet(admitted, {&*entry->address, 1}, session.summary()).usable.empty());
    if (!is_usable) {
      entries_.erase(place);
      continue;
    }
    if (!connection.has_room() || (connection.is_http2() && needs_http1(request))) continue;
    session.record().address = entry->address;
    session.set_reached();
    session.expire_in(session.limits().idle_time, Reason::idle_timeout);
    return keeping(connection.open_stream(), entry);
  }
  return nullptr;
}

Awaitable<Origins::Opened> Origins::open(Session& session, const Admitted& admitted, const MessageHead& request) {
  const OriginProtocol protocol{is_tls_, is_tls_ ? !needs_http1(request) : is_http2_ && !origin_needs_http1_};
  session.expire_in(3 * session.limits().connect_time, Reason::connection_timeout);
  for (bool has_waited = false; !session.stopped(); has_waited = true) {
    if (std::shared_ptr<MessageStream> stream = reuse(session, admitted, request))
      co_return Opened{{}, std::move(stream), true};
    if (dials_ == 0 || origin_lacks_http2_ || origin_needs_http1_ || has_waited) break;
    waiting_.push_back(session.shared_condition());
    co_await session.wait_for_change();
  }
  if (session.stopped()) co_return Opened{{*session.stopped()}};
  ++dials_;
  Opened opened = co_await dial(session, admitted, protocol);
  --dials_;
  for (const auto& waiter : std::exchange(waiting_, {})) waiter->notify();
  co_return opened;
}

Awaitable<Origins::Opened> Origins::dial(Session& session, const Admitted& admitted, OriginProtocol protocol) {
  // The client's own place among the proxy's connections covers the first.
  std::shared_ptr<void> slot;
  if (!entries_.empty() || dials_ > 1) {
    slot = take_shared(session.engine().shared().admission, session.caller().address);
    if (!slot) co_return Opened{{Reason::overloaded}};
  }
  const Purpose purpose = is_tls_ || is_http2_ ? Purpose::tunnel : Purpose::http;
  const postern::Opened dialled = co_await open_upstream(session, admitted, purpose);
  if (!dialled.ending.ok()) co_return Opened{dialled.ending};
  send_keep_alive_probes(session.upstream().socket().native_handle());

  const auto stream = std::make_shared<Stream>(session.engine().executor());
  stream->attach(session.upstream().detach());
  session.expire_in(session.limits().connect_time, Reason::connection_timeout);
  session.inspected().connecting = stream;
  credentials::TakeOver order{target_, protocol, dialled.route.parent, {}, {}};
  const OriginHandshake handshake = co_await shake_hands(session, *stream, std::move(order));
  session.inspected().connecting.reset();
  if (session.stopped()) co_return Opened{{*session.stopped()}};
  if (handshake.reason != Reason::listed) co_return Opened{{handshake.reason, handshake.problem}};

  session.set_reached();
  session.expire_in(session.limits().idle_time, Reason::idle_timeout);
  origin_lacks_http2_ |= protocol.may_be_http2 && !handshake.is_http2;
  auto connection = std::make_unique<OriginConnection>(stream, handshake.is_http2, stream_settings_for(session),
                                                       dialled.route.parent);
  const auto entry =
      std::make_shared<Entry>(Entry{std::move(connection), session.record().address, std::move(slot)});
  entries_.push_back(entry);
  co_return Opened{{}, keeping(entry->connection->open_stream(), entry)};
}

}  // namespace postern
