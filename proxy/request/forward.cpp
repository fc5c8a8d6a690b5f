#include "proxy/request/forward.hpp"

#include "net/http/reader.hpp"
#include "net/http/reply.hpp"
#include "proxy/request/request.hpp"
#include "proxy/request/upstream.hpp"

namespace postern {
namespace {

enum class BodyEnd { complete, repaired, cut_short, malformed, sink_failed };

// One message on its way: the head, ready to send, and how the body arrives and leaves.
struct Outgoing {
  std::string head;
  Framing arrives;
  bool leaves_chunked;
};

// The head goes out at once, together with as much of the body as has come.
Awaitable<BodyEnd> relay_message(Session& session, Stream& from, Stream& to, Flow flow, Outgoing message) {
  BodyDecoder body{message.arrives};
  for (;;) {
    {
      std::string out = std::exchange(message.head, {});
      std::string chunk;
      std::string_view input = from.buffered();
      const bool valid = body.decode(input, message.leaves_chunked ? chunk : out);
      from.consume(from.buffered().size() - input.size());
      if (message.leaves_chunked) append_chunk(out, chunk, valid && body.done());
      if (!session.account(flow, out.size())) co_return BodyEnd::sink_failed;
      Io written = Io::ok;
      if (const std::string_view rest = to.write_at_once(out); !rest.empty()) written = co_await to.write(rest);
      if (written != Io::ok) co_return BodyEnd::sink_failed;
      if (!valid) co_return BodyEnd::malformed;
    }
    if (body.done()) co_return body.was_repaired() ? BodyEnd::repaired : BodyEnd::complete;
    const Io read = co_await from.fill();
    if (read == Io::failed || (read == Io::ended && !body.end_of_input())) co_return BodyEnd::cut_short;
  }
}

// How far one try at the exchange has come.
struct Progress {
  bool request_sent = false;
  bool wanted_no_more = false;  // We ended the sending ourselves.
  bool got_response = false;
};

Awaitable<void> send_request(Session& session, Outgoing request, std::shared_ptr<Progress> progress) {
  const BodyEnd end =
      co_await relay_message(session, session.client(), session.upstream(), Flow::up, std::move(request));
  progress->request_sent = end == BodyEnd::complete;
  // A failed write is not the end: an origin that stops reading may still have answered.
  if (end == BodyEnd::malformed) session.stop(Reason::bad_request);
  if (end == BodyEnd::cut_short && !progress->wanted_no_more) session.stop(Reason::client_closed);
}

Awaitable<void> stop_sending(Session& session, Progress& progress) {
  if (!progress.request_sent) {
    progress.wanted_no_more = true;
    session.client().interrupt();
    session.upstream().interrupt();
  }
  co_await session.join_sending();
}

Awaitable<bool> send_head(Session& session, const Head& response) {
  const std::string head = response_for_client(response, {}, true);
  if (!session.account(Flow::down, head.size())) co_return false;
  const Io io = co_await session.client().write(head);
  co_return io == Io::ok;
}

// Passes on interim responses, such as 100 Continue, until the one that settles the request.
Awaitable<HeadRead> await_response(Session& session, const Request& request, Progress& progress) {
  const MessageKind kind =
      request.head.method == "HEAD" ? MessageKind::response_without_body : MessageKind::response;
  for (bool was_repaired = false;;) {
    HeadReader reader{kind, session.limits().head_bytes};
    std::optional<HeadRead> taken;
    for (Io io = Io::ok; io == Io::ok && !(taken = reader.take_from(session.upstream()));)
      io = co_await session.upstream().fill();
    HeadRead& read = taken ? *taken : taken.emplace();
    was_repaired |= read.head.was_repaired;
    read.head.was_repaired = was_repaired;
    progress.got_response |= read.status != HeadRead::Status::closed || !session.upstream().buffered().empty();
    if (read.status != HeadRead::Status::ok || read.head.status >= 200 || read.head.status == 101)
      co_return std::move(read);
    if (request.head.is_http10) continue;
    const bool sent = co_await send_head(session, read.head);
    if (!sent) session.stop(Reason::client_closed);
    if (!sent) co_return HeadRead{};
  }
}

Awaitable<Ending> switch_protocols(Session& session, const Request& request, const Head& response,
                                   const Progress& progress) {
  if (!request.head.asks_to_upgrade()) co_return Ending{Reason::bad_response, "it switches protocols unasked"};
  co_await session.join_sending();
  if (!progress.request_sent) co_return Ending{Reason::upstream_closed};
  session.record().status = response.status;
  const bool sent = co_await send_head(session, response);
  if (!sent) co_return Ending{Reason::client_closed};
  co_await session.relay();
  session.close_after_relay();
  co_return Ending{};
}

Awaitable<Ending> relay_response(Session& session, const Request& request, const Head& response,
                                 const UpstreamRoute& route, Progress& progress) {
  const auto declared = response_framing(response, request.head.method);
  if (const auto* bad = std::get_if<Malformed>(&declared))
    co_return Ending{Reason::bad_response, std::string(bad->problem)};
  if (route.parent && response.status == 407) co_return Ending{Reason::parent_refused, "it answered 407"};
  const Framing arrives = std::get<Framing>(declared);
  const Framing leaves = framing_for_client(arrives, request.head);
  if (request.head.is_http10 && arrives.has_body() && !other_transfer_codings(response).empty())
    co_return Ending{Reason::bad_response, "it has a Transfer-Encoding that HTTP/1.0 cannot carry"};
  const bool ends_with_close = leaves.kind == Framing::Kind::until_close;
  const bool keep_alive =
      request.head.keeps_alive() && progress.request_sent && !ends_with_close && !session.engine().is_draining();

  Outgoing message{response_for_client(response, leaves, keep_alive), arrives,
                   leaves.kind == Framing::Kind::chunked};
  session.record().status = response.status;
  const uint64_t relayed_before = session.record().bytes_down;
  const BodyEnd end =
      co_await relay_message(session, session.upstream(), session.client(), Flow::down, std::move(message));
  if (session.record().bytes_down == relayed_before)
    session.record().status = 0;  // There is still time to say why.
  if (end != BodyEnd::complete && end != BodyEnd::repaired) {
    // With a length or chunks, a close shows that the rest is missing. Without, only a reset does.
    if (ends_with_close && session.record().status != 0) {
      co_await session.client().flush();
      if (session.is_sending()) co_await stop_sending(session, progress);
      session.client().reset();
    }
    if (end == BodyEnd::sink_failed) co_return Ending{Reason::client_closed};
    co_return Ending{end == BodyEnd::malformed ? Reason::bad_response : Reason::upstream_closed};
  }

  // After a repair, the origin may not agree with us on where the next response begins.
  const bool was_repaired = response.was_repaired || end == BodyEnd::repaired;
  const bool upstream_stays = response.keeps_alive() && arrives.kind != Framing::Kind::until_close;
  if (session.is_sending() && upstream_stays && response.status < 300)
    co_await session.join_sending();  // It still wants the rest.
  if (upstream_stays && !was_repaired && route.poolable && progress.request_sent &&
      session.upstream().buffered().empty() && !session.stopped()) {
    session.engine().pool().put(session.pool_owner(), route.peer, session.upstream().detach());
  }
  co_return Ending{Reason::listed, {}, keep_alive};
}

Awaitable<Ending> exchange(Session& session, const Request& request, const UpstreamRoute& route,
                           std::shared_ptr<Progress> progress) {
  Outgoing message{request_for_upstream(request, *session.record().target, route.parent ? &*route.parent : nullptr),
                   request.framing, request.framing.kind == Framing::Kind::chunked};
  if (request.framing.has_body()) {
    session.start_sending(send_request(session, std::move(message), progress));
  } else if (session.account(Flow::up, message.head.size())) {
    Io io = Io::ok;
    if (const std::string_view rest = session.upstream().write_at_once(message.head); !rest.empty())
      io = co_await session.upstream().write(rest);
    progress->request_sent = io == Io::ok;
  }
  const HeadRead read = co_await await_response(session, request, *progress);
  Ending ending{read.status == HeadRead::Status::closed ? Reason::upstream_closed : Reason::bad_response,
                std::string(read.problem)};
  if (read.status == HeadRead::Status::ok && read.head.status == 101) {
    ending = co_await switch_protocols(session, request, read.head, *progress);
  } else if (read.status == HeadRead::Status::ok) {
    ending = co_await relay_response(session, request, read.head, route, *progress);
  }
  if (session.is_sending()) co_await stop_sending(session, *progress);
  if (!progress->request_sent) session.upstream().reset();
  co_return ending;
}

// Broken framing that is in hand already is refused before the origin hears of the request.
bool starts_well_framed(const Request& request, std::string_view body) {
  std::string ignored;
  return request.framing.kind != Framing::Kind::chunked || BodyDecoder{request.framing}.decode(body, ignored);
}

// A request that may be forwarded no further is ours to answer (RFC 9110, section 7.6.2).
Awaitable<Ending> answer_as_last_hop(Session& session, const Request& request) {
  const Reply reply{request.head.method == "OPTIONS" ? 200 : 501};
  const std::string bytes = reply.to_bytes(false);
  session.record().status = reply.status;
  co_await session.client().write(bytes);
  co_return Ending{};
}

}  // namespace

Awaitable<Ending> forward(Session& session, const Request& request, const Admitted& admitted) {
  if (!starts_well_framed(request, session.client().buffered()))
    co_return Ending{Reason::bad_request, "its chunks are broken"};
  if (request.max_forwards() == 0U) {
    Ending answered = co_await answer_as_last_hop(session, request);
    co_return answered;
  }
  if (authenticates_connection(request.head.find("authorization").value_or(""))) session.keep_upstreams_private();

  // The origin may close a pooled connection just as we use it. So only a request that can be sent again
  // takes one, or one whose login lives on that connection.
  const bool may_reuse = request.is_repeatable() || session.has_private_upstreams();
  for (Purpose purpose = may_reuse ? Purpose::http_may_reuse : Purpose::http;; purpose = Purpose::http) {
    const Opened opened = co_await open_upstream(session, admitted, purpose);
    if (!opened.ending.ok()) co_return opened.ending;
    const auto progress = std::make_shared<Progress>();
    Ending ending = co_await exchange(session, request, opened.route, progress);
    const bool was_stale = opened.route.reused && !progress->got_response && !session.stopped();
    if (!was_stale || !request.is_repeatable()) co_return ending;
  }
}

}  // namespace postern
