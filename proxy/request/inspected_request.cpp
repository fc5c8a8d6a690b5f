#include "proxy/request/inspected_request.hpp"

#include "base/text.hpp"
#include "proxy/credentials/foreign_keys.hpp"
#include "proxy/http/explain.hpp"
#include "proxy/inspection/git_push.hpp"
#include "proxy/inspection/summary.hpp"
#include "proxy/messages/exchange.hpp"
#include "proxy/request/inspector.hpp"
#include "proxy/request/request.hpp"

namespace postern {
namespace {

using Fault = Part::Fault;

constexpr size_t max_tries = 3;
constexpr size_t max_kept_body_bytes = 65536;

// One request on its way.
struct Passing {
  Session& session;
  const InspectedConnection& connection;
  std::shared_ptr<MessageStream> client;
  Part first{};  // Its head, and what has been read of its body.
  std::unique_ptr<PushReader> push{};
  std::string refused_ref{};
  bool has_credentials = false;
  bool keeps_body = true;  // In `first`, as it is sent on.
};

Ending ending_of(Fault fault, Side side, std::string_view problem) {
  const bool is_clients = side == Side::client;
  if (fault == Fault::none) return {};
  if (fault == Fault::too_large && is_clients) return {Reason::head_too_large};
  if (fault == Fault::too_large || fault == Fault::malformed)
    return {is_clients ? Reason::bad_request : Reason::bad_response, std::string(problem)};
  return {is_clients ? Reason::client_closed : Reason::upstream_closed};
}

std::string coding_of(const MessageHead& head) {
  std::vector<std::string> codings;
  for (const MessageField& field : head.fields) {
    if (plain_field_name(field.name) == "content-encoding") codings.push_back(field.value);
  }
  return join(codings, ",");
}

// Nothing of a push is sent on until its refs are known.
Awaitable<Ending> read_refs(Passing& passing, RequestSummary& summary) {
  Part& first = passing.first;
  passing.push = std::make_unique<PushReader>(coding_of(*first.head));
  if (first.head->find("expect") && !first.is_last) {
    first.head->remove("expect");
    const Part go_on{MessageHead{.status = 100}};
    co_await passing.client->write(go_on);
  }
  for (auto state = passing.push->add(first.content); state == PushReader::State::incomplete && !first.is_last;) {
    Part part = co_await passing.client->read();
    if (part.has_failed()) co_return ending_of(part.fault, Side::client, part.problem);
    state = passing.push->add(part.content);
    first.content += part.content;
    first.is_last = part.is_last;
  }
  if (passing.push->state() == PushReader::State::complete || (first.is_last && first.content.empty()))
    summary.refs = passing.push->refs();
  co_return Ending{};
}

// A server may take a trailer for a field of the head.
void drop_judged_trailers(Part& part, bool has_credentials) {
  std::erase_if(part.trailers, [&](const MessageField& field) {
    return is_judged_field(field.name) || (has_credentials && carries_keys(field.name));
  });
}

Ending check_keys(Passing& passing, const Target& target) {
  const std::optional<HelperLine>& credentials = passing.session.caller().inspector->credentials;
  const auto ours = credentials ? credentials->placeholders_for(target) : std::vector<const Placeholder*>{};
  passing.has_credentials = !ours.empty();
  const std::string foreign = ours.empty() ? "" : find_foreign_key(*passing.first.head, ours);
  return foreign.empty() ? Ending{} : Ending{Reason::foreign_credential, "in " + foreign};
}

// Only a request that is all at hand can be sent again.
void keep_for_next_try(Passing& passing, const Part& part) {
  Part& first = passing.first;
  passing.keeps_body &= !first.is_last && first.content.size() + part.content.size() <= max_kept_body_bytes;
  if (!passing.keeps_body) return;
  first.content += part.content;
  first.trailers = part.trailers;
  first.is_last = part.is_last;
}

// A request whose origin has closed an idle connection just then can go again, if that does no harm.
bool may_try_again(const ExchangeEnd& end, const Part& first, bool was_reused) {
  const bool was_stale = was_reused && end.fault == Fault::closed && is_idempotent(first.head->method);
  return first.is_last && !end.has_answered && (was_stale || is_declined(end.fault));
}

Awaitable<Ending> pass_on(Passing& passing, const Admitted& admitted) {
  Session& session = passing.session;
  Origins& origins = *passing.connection.origins;
  const PartFilter filter = [&session, &passing](Flow flow, Part& part) {
    if (flow == Flow::up) {
      drop_judged_trailers(part, passing.has_credentials);
      keep_for_next_try(passing, part);
    }
    if (part.head) part.head->remove("alt-svc");  // It would send the client to try HTTP/3, or another port.
    if (part.head && (part.head->status >= 200 || part.head->is_websocket))
      session.record().status = part.head->status;
    return session.account(flow, part.size());
  };
  drop_judged_trailers(passing.first, passing.has_credentials);
  for (size_t tries = 1;; ++tries) {
    Origins::Opened opened{{}, origins.reuse(session, admitted, *passing.first.head), true};
    if (!opened.stream) opened = co_await origins.open(session, admitted, *passing.first.head);
    if (!opened.ending.ok()) co_return opened.ending;
    if (!session.account(Flow::up, passing.first.size())) co_return Ending{*session.stopped()};
    session.inspected().origin = opened.stream;
    const ExchangeEnd end = co_await relay_exchange(passing.client, opened.stream, passing.first, filter);
    session.record().status = end.status;
    if (end.fault == Fault::needs_http1) origins.keep_to_http1();
    if (session.stopped() || tries == max_tries || !may_try_again(end, passing.first, opened.is_reused))
      co_return ending_of(end.fault, end.side, end.problem);
  }
}

Awaitable<Ending> judge_and_pass_on(Passing& passing) {
  Session& session = passing.session;
  const Target& target = passing.connection.origins->target();
  passing.first = co_await passing.client->read();
  if (passing.first.has_failed()) co_return ending_of(passing.first.fault, Side::client, passing.first.problem);
  MessageHead& head = *passing.first.head;
  session.record().method = head.method.substr(0, AuditRecord::max_method_bytes);
  if (session.engine().settings().audits_paths)
    session.record().path = head.target.substr(0, std::min(head.target.find('?'), PathReadings::max_bytes));
  if (passing.connection.names_other_host) co_return Ending{Reason::host_mismatch};
  auto summary = summarize(head, target);
  if (const auto* objection = std::get_if<Objection>(&summary))
    co_return Ending{objection->reason, std::string(objection->problem)};

  // These hold more memory than an exchange over HTTP/1, which its connection's slot covers.
  auto& request = std::get<RequestSummary>(summary);
  std::shared_ptr<void> slot;
  if (passing.connection.is_multiplexed || !request.refs) {
    slot = take_shared(session.engine().shared().inspected, session.caller().address);
    if (!slot) co_return Ending{Reason::client_limit};
  }
  Ending ending;
  if (!request.refs) ending = co_await read_refs(passing, request);
  if (!ending.ok()) co_return ending;
  session.inspected().request = std::move(request);

  const ParsedTarget parsed = target;
  Decision decision = co_await decide(session, parsed, session.caller().requests_token);
  passing.refused_ref = std::move(decision.ref);
  if (!decision.admitted) co_return Ending{decision.verdict.reason, std::string(decision.problem)};
  ending = check_keys(passing, target);
  if (ending.ok()) ending = co_await pass_on(passing, *decision.admitted);
  co_return ending;
}

// Git shows why a push was refused only if it is told in its own protocol.
Reply make_refusal(const Passing& passing, const Ending& ending) {
  const std::string& rule = passing.session.inspected().request_rule;
  Reply reply = explain(ending.reason, passing.connection.origins->target(), ending.detail, rule);
  const bool is_by_rules = ending.reason == Reason::request_not_listed || ending.reason == Reason::excepted;
  if (!passing.push || !is_by_rules) return reply;
  return passing.push->rejection(passing.refused_ref, std::string(trim(reply.body))).value_or(reply);
}

Awaitable<void> serve_request(std::shared_ptr<Session> session,
                              std::shared_ptr<const InspectedConnection> connection,
                              std::shared_ptr<MessageStream> client) {
  session->inspected().client = client;
  client->on_cancel([weak = std::weak_ptr{session}] {
    if (const auto alive = weak.lock()) alive->abandon(Reason::client_closed);
  });
  session->record().target = connection->origins->target();
  session->expire_in(session->limits().head_time, Reason::request_timeout);
  Passing passing{*session, *connection, client};
  Ending ending = co_await judge_and_pass_on(passing);
  if (session->stopped() && !(ending.ok() && session->stopped() == Reason::client_closed) &&
      ending.reason != Reason::bad_request && ending.reason != Reason::head_too_large)
    ending = {*session->stopped()};

  std::optional<Part> refusal;
  if (!ending.ok() && session->record().status == 0) {
    refusal = Part::of(make_refusal(passing, ending));
    session->record().status = refusal->head->status;
  }
  session->end_request(ending.reason);
  if (!refusal || session->is_abandoned()) co_return;
  client->resume();
  // Git reads no answer before it has sent all of its pack.
  for (bool has_more = passing.push && refusal->head->status == 200 && !passing.first.is_last; has_more;) {
    session->expire_in(session->limits().head_time, Reason::request_timeout);
    const Part dropped = co_await client->read();
    has_more = !dropped.is_last && !dropped.has_failed();
  }
  session->expire_in(linger_timeout, Reason::request_timeout);
  refusal->head->closes = session->stopped().has_value() || describe(ending.reason).status == 407;
  co_await client->write(*refusal);
}

}  // namespace

Awaitable<void> serve_inspected_request(std::shared_ptr<const InspectedConnection> connection,
                                        std::shared_ptr<MessageStream> client) {
  Engine& engine = connection->session->engine();
  const auto inner = engine.add_inner_session(connection->session);
  try {
    co_await serve_request(*inner, connection, std::move(client));
  } catch (const std::exception&) {
    (*inner)->fail(std::current_exception());
  }
  engine.remove_inner_session(inner);
}

}  // namespace postern
