#include "proxy/request/inspect.hpp"

#include <algorithm>

#include "net/io/tls_layer.hpp"
#include "proxy/messages/client_connection.hpp"
#include "proxy/request/inspected_request.hpp"
#include "proxy/request/inspector.hpp"
#include "proxy/request/request.hpp"

namespace postern {
namespace {

constexpr char tls_handshake_record = 0x16;
// A client that pins hangs up within this time. One that only keeps a connection ready does so later.
constexpr std::chrono::seconds pinning_time{2};

std::shared_ptr<Stream> shared_client(Session& session) { return {session.shared_from_this(), &session.client()}; }

ClientConnection::Handler make_handler(Session& session, InspectedConnection connection) {
  connection.session = std::static_pointer_cast<Session>(session.shared_from_this());
  return std::bind_front(serve_inspected_request,
                         std::make_shared<const InspectedConnection>(std::move(connection)));
}

bool is_stopped_by_us(const Session& session) {
  return session.stopped() && session.stopped() != Reason::client_closed;
}

// Ends the record of a tunnel that has carried no request. It has none if one has come.
void end_unused(Session& session, Reason reason) {
  if (session.has_record()) session.end_request(is_stopped_by_us(session) ? *session.stopped() : reason);
}

Awaitable<bool> begins_with_http2(Stream& client) {
  while (client.buffered().size() < http2_preface.size() && http2_preface.starts_with(client.buffered())) {
    const Io io = co_await client.fill();
    if (io != Io::ok) break;
  }
  co_return client.buffered().starts_with(http2_preface);
}

// With curl 7.88, as in Debian 12, a push over HTTP/2 now and then hangs or is garbled when it has to wait for
// room.
bool expects_pushes(Session& session) {
  const Target& target = *session.record().target;
  if (!session.prepare_verdict(target)) return false;
  return std::ranges::any_of(session.policy().decide(target).verdict.request_rules, [](const RequestRule* rule) {
    return rule->pattern->kind == RequestPattern::Kind::git_push;
  });
}

bool names_other_host(const std::string& server_name, const Target& target) {
  return !server_name.empty() && Host::parse(server_name) != target.host;
}

}  // namespace

Awaitable<void> inspect_tunnel(Session& session) {
  Stream& client = session.client();
  const Target target = *session.record().target;
  const std::shared_ptr<void> slot = take_shared(session.engine().shared().inspected, session.caller().address);
  if (!slot) {
    end_unused(session, Reason::client_limit);
    co_return client.reset();
  }
  const bool prefers_http1 = expects_pushes(session);
  session.expire_in(session.limits().head_time, Reason::client_closed);
  bool is_http2 = co_await begins_with_http2(client);
  const bool is_tls = client.buffered().starts_with(tls_handshake_record);
  InspectedConnection connection;
  if (is_tls) {
    TlsSession tls = session.caller().inspector->authority.make_session(target.host, prefers_http1);
    if (session.caller().link) avoid_slow_curves(tls.get());
    const TlsAccepted accepted = co_await accept_tls(client, std::move(tls));
    connection.names_other_host = names_other_host(accepted.server_name, target);
    if (!accepted.is_secured) {
      end_unused(session, connection.names_other_host ? Reason::host_mismatch : Reason::certificate_rejected);
      co_return;
    }
    is_http2 = accepted.protocol == "h2";
  }
  const Reason if_left_at_once = connection.names_other_host ? Reason::host_mismatch : Reason::no_request;
  const Deadline soon = Clock::now() + pinning_time;
  connection.origins = std::make_shared<Origins>(target, is_tls, is_http2);
  connection.is_multiplexed = is_http2;
  session.expire_in(session.limits().keep_alive_time, Reason::client_closed);
  {
    ClientConnection requests{shared_client(session), is_http2, session.limits().head_bytes,
                              make_handler(session, std::move(connection))};
    co_await requests.serve();
  }
  end_unused(session, is_tls && Clock::now() < soon ? if_left_at_once : Reason::client_closed);
  session.resume_client();
  if (client.is_open()) co_await close_gently(session);
}

Awaitable<bool> inspect_plain_request(Session& session, Head head) {
  const Target target = *session.record().target;
  std::shared_ptr<Origins>& origins = session.inspected().origins;
  if (!origins || origins->target() != target) origins = std::make_shared<Origins>(target, false, false);
  const ClientConnection::Handler handler = make_handler(session, {.origins = origins});
  const HeadRead request{HeadRead::Status::ok, std::move(head)};
  const bool goes_on = co_await serve_http1_request(shared_client(session), request, handler);
  co_return goes_on;
}

}  // namespace postern
