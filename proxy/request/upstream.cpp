#include "proxy/request/upstream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "net/http/reader.hpp"
#include "proxy/request/dial.hpp"

namespace postern {
namespace {

// Each is a round trip to the parent, and they cannot overlap.
constexpr size_t max_addresses_through_parent = 4;
// Loopback answers at once, or after a second or three if the server's queue is full. A port of Postern's own never
// does.
constexpr std::chrono::milliseconds host_port_timeout{3500};

Resolver::Asker asker_for(Session& session) {
  return {session.engine().executor(), session.caller().account(), session.shared_condition()};
}

Awaitable<Resolved> await_answer(Session& session, const Resolver::Asker& asker) {
  session.expire_in(session.limits().connect_time, Reason::dns_timeout);
  while (!*asker.answer && !session.stopped()) co_await session.wait_for_change();
  if (session.stopped()) co_return Resolved{};
  co_return std::move(**asker.answer);
}

std::optional<Opened> take_from_pool(Session& session, const std::vector<Vetted>& candidates) {
  Engine& engine = session.engine();

  for (const Vetted& candidate : candidates) {
    auto pooled = engine.pool().take(session.pool_owner(), candidate);
    if (!pooled) continue;
    engine.counters().upstream_reuses.add(1);
    session.upstream().attach(std::move(*pooled));
    return Opened{{}, {candidate.endpoint(), std::nullopt, true}};
  }
  return std::nullopt;
}

Awaitable<Opened> connect_to(Session& session, std::vector<Vetted> candidates) {
  Engine& engine = session.engine();
  const uint16_t port = candidates.front().endpoint().port;
  session.expire_in(candidates.front().is_host_port() ? host_port_timeout : session.limits().connect_time,
                    Reason::connection_timeout);
  std::function<bool()> is_stopped = [&session] { return session.stopped().has_value(); };
  Awaitable<Dialed> dialing =
      dial(engine.executor(), std::move(candidates), session.shared_condition(), std::move(is_stopped));
  Dialed dialed = co_await std::move(dialing);
  Opened opened{{}, {{dialed.address, port}, std::nullopt}};
  if (dialed.socket) {
    session.upstream().attach(std::move(*dialed.socket));
  } else if (dialed.error == EMFILE || dialed.error == ENFILE) {
    opened.ending = {Reason::overloaded};
  } else {
    opened.ending = {dialed.error == ETIMEDOUT ? Reason::connection_timeout : Reason::connection_failed,
                     std::generic_category().message(dialed.error)};
  }
  co_return opened;
}

Awaitable<Opened> connect_to_parent(Session& session, Purpose purpose) {
  const Parent& parent = *session.engine().settings().parent;
  Resolver::Asker asker = asker_for(session);
  std::optional<Resolved> known = session.engine().resolver().resolve(parent, asker);
  if (!known) known = co_await await_answer(session, asker);
  const Resolved& resolved = *known;
  if (resolved.addresses.empty()) co_return Opened{{resolved.failure, "(the name of the parent proxy)"}};
  std::vector<Vetted> candidates;
  for (const Address& address : resolved.addresses)
    candidates.push_back(Vetted::exempt_as_parent_proxy({address, parent.target.port}));
  if (purpose == Purpose::http_may_reuse) {
    if (std::optional<Opened> pooled = take_from_pool(session, candidates)) co_return std::move(*pooled);
  }
  Opened opened = co_await connect_to(session, std::move(candidates));
  if (!opened.ending.ok()) opened.ending.detail += " (to the parent proxy)";
  co_return opened;
}

// Asks the parent for a tunnel. Its status, or 0 if it gave none.
Awaitable<int> ask_for_tunnel(Session& session, const ParentHop& hop) {
  const std::string request = connect_for_parent(hop);
  const Io io = co_await session.upstream().write(request);
  while (io == Io::ok) {
    const HeadRead read =
        co_await read_head(session.upstream(), MessageKind::response_without_body, session.limits().head_bytes);
    if (read.status != HeadRead::Status::ok) break;
    if (read.head.status >= 200) co_return read.head.status;
  }
  co_return 0;
}

// `authority` is a vetted address, or with --parent-resolves the name.
Awaitable<Opened> open_through_parent(Session& session, std::string authority, Purpose purpose) {
  const ProxySettings& settings = session.engine().settings();
  const ParentHop hop{std::move(authority), settings.parent->authorization};
  // A parent rewrites Host from the URL that it is given. Plain HTTP to an address therefore goes
  // through a tunnel too, where the parent grants one.
  if (purpose == Purpose::tunnel || !settings.parent_resolves_unvetted) {
    Opened opened = co_await connect_to_parent(session, Purpose::tunnel);
    if (!opened.ending.ok()) co_return opened;
    const int status = co_await ask_for_tunnel(session, hop);
    opened.route.poolable = false;
    if (status / 100 == 2) co_return opened;
    session.upstream().close();
    const bool grants_no_tunnel = status == 403 || status == 405 || status == 501;
    if (purpose == Purpose::tunnel || !grants_no_tunnel) {
      co_return Opened{
          {Reason::parent_refused, status == 0 ? "it gave no answer" : fmt::format("it answered {}", status)}};
    }
  }
  Opened opened = co_await connect_to_parent(session, purpose);
  opened.route.parent = hop;
  co_return opened;
}

Awaitable<Opened> open_vetted_through_parent(Session& session, std::vector<Vetted> usable, Purpose purpose) {
  AuditRecord& record = session.record();
  // IPv4 first: we cannot see which families the parent has, and cannot race them.
  std::stable_partition(usable.begin(), usable.end(),
                        [](const Vetted& vetted) { return vetted.endpoint().address.is_v4(); });
  Opened opened;
  for (size_t i = 0; i < std::min(usable.size(), max_addresses_through_parent); ++i) {
    record.address = usable[i].endpoint().address;
    opened = co_await open_through_parent(session, usable[i].endpoint().text(), purpose);
    if (opened.ending.reason != Reason::parent_refused || session.stopped()) break;
  }
  co_return opened;
}

// Puts the answers that may be dialled into `usable`. If there is none, it says why.
Ending vet_answers(Session& session, const Admitted& admitted, const Resolved& resolved,
                   std::vector<Vetted>& usable) {
  if (resolved.addresses.empty()) return {resolved.failure, resolved.problem};
  VettedAnswers vetted = session.policy().vet(admitted, resolved.addresses, session.summary());
  usable = std::move(vetted.usable);
  if (!usable.empty()) return {};
  session.record().address = vetted.refused;
  if (!vetted.refusal.location.empty()) session.record().rule = vetted.refusal.location;
  return {vetted.refusal.reason, std::string(vetted.problem)};
}

}  // namespace

Awaitable<Opened> open_upstream(Session& session, const Admitted& admitted, Purpose purpose) {
  const ProxySettings& settings = session.engine().settings();
  const uint64_t policy_before = session.engine().policy_version();
  Opened opened;
  std::vector<Vetted> usable;
  if (settings.parent_resolves_unvetted && !admitted.target().host.address()) {
    opened = co_await open_through_parent(session, admitted.target().text(), purpose);
  } else {
    Resolver::Asker asker = asker_for(session);
    std::optional<Resolved> resolved = session.engine().resolver().resolve(admitted, asker);
    if (!resolved) resolved = co_await await_answer(session, asker);
    opened.ending = vet_answers(session, admitted, *resolved, usable);
  }
  if (!usable.empty() && settings.parent) {
    opened = co_await open_vetted_through_parent(session, std::move(usable), purpose);
  } else if (!usable.empty()) {
    std::optional<Opened> direct =
        purpose == Purpose::http_may_reuse ? take_from_pool(session, usable) : std::nullopt;
    if (!direct) direct = co_await connect_to(session, std::move(usable));
    opened = std::move(*direct);
    session.record().address = opened.route.peer.address;
  }
  // A change while we dialled could not yet be held against the address.
  if (opened.ending.ok() && session.engine().policy_version() != policy_before) session.recheck();
  if (session.stopped()) co_return Opened{{*session.stopped()}};
  if (opened.ending.ok()) {
    session.set_reached();
    session.expire_in(session.limits().idle_time, Reason::idle_timeout);
  }
  co_return opened;
}

Awaitable<Ending> open_host_port(Session& session, uint16_t port) {
  const std::array loopback{Address::v4(INADDR_LOOPBACK), parse_address("::1").value()};
  Opened opened{{Reason::connection_failed}};
  for (size_t i = 0; i < loopback.size() && opened.ending.reason == Reason::connection_failed && !session.stopped();
       ++i) {
    std::vector<Vetted> candidate{Vetted::exempt_as_host_port({loopback.at(i), port})};
    opened = co_await connect_to(session, std::move(candidate));
  }
  if (session.stopped()) co_return Ending{*session.stopped()};
  if (!opened.ending.ok()) co_return opened.ending;
  session.record().address = opened.route.peer.address;
  session.set_reached();
  session.expire_in(session.limits().idle_time, Reason::idle_timeout);
  co_return Ending{};
}

}  // namespace postern
