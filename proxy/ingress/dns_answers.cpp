#include "proxy/ingress/dns_answers.hpp"

#include "base/text.hpp"
#include "proxy/ingress/dns_messages.hpp"

namespace postern {
namespace {

using dns::Code;

Awaitable<Verdict> judge_name(Engine& engine, const Caller& caller, Host name) {
  const Target target{std::move(name), Target::any_port};
  std::vector<KnownVerdict> known;
  for (const auto& list : engine.access().slow_lists_for(caller)) known.push_back({list, target, {}});
  if (!known.empty()) {
    std::function<std::vector<KnownVerdict>()> match = [known]() mutable {
      for (KnownVerdict& each : known) each.verdict = each.list->match(each.target);
      return known;
    };
    known = co_await await_result(engine.slow_jobs(), caller.account(), std::move(match));
  }
  Policy policy = engine.access().policy_for(caller);
  policy.known = known;
  co_return policy.decide(target).verdict;
}

void record_refusal(Engine& engine, const Caller& caller, const dns::Query& query, const std::optional<Host>& name,
                    const Verdict& verdict) {
  if (!caller.stub->history.note_refusal(query.name, Clock::now())) return;
  AuditRecord record;
  record.time = std::chrono::system_clock::now();
  record.run = caller.run();
  record.client = caller.address;
  record.method = "DNS";
  if (name) record.target = {*name, Target::any_port};
  record.outcome = verdict.reason;
  record.rule = verdict.location;
  engine.write_audit(record, caller);
  engine.counters().requests.at(static_cast<size_t>(verdict.reason)).add(1);
  if (!caller.link || !record.target) return;
  caller.link->traffic.count({*record.target, verdict.reason, 1});
  if (caller.link->recent) caller.link->recent->add(record.method, *record.target, verdict.reason);
}

// A wildcard may cover a search domain, and so every name with that domain added. The program then means the name
// that it gave, if that one is whole and listed, unless a rule spells out the longer one.
Awaitable<bool> prefers_given_name(Engine& engine, const Caller& caller, std::string given, std::string tried,
                                   Verdict on_tried) {
  const std::optional<Host> name = Host::parse(given);
  if (!name || name->address() || given.find('.') == std::string::npos || lower(on_tried.rule).starts_with(tried))
    co_return false;
  const Verdict verdict = co_await judge_name(engine, caller, *name);
  co_return verdict.allowed();
}

std::string answer_reverse_query(const Caller& caller, const dns::Query& query) {
  const std::optional<Address> address = dns::parse_reverse_name(query.name);
  const std::optional<Host> name = address ? caller.stub->names.name_at(*address) : std::nullopt;
  return name ? answer_with(query, *name) : answer_with(query, Code::no_such_name);
}

}  // namespace

Awaitable<std::string> answer_query(Engine& engine, Caller caller, std::string query) {
  const std::optional<dns::Query> asked = dns::parse_query(query);
  if (!asked || !engine.access().serves(caller.address)) co_return std::string{};
  if (asked->problem != Code::no_error) co_return answer_with(*asked, asked->problem);
  if (is_localhost(asked->name)) co_return answer_with(*asked, Address::v4(INADDR_LOOPBACK));
  // No rule could allow a reverse lookup, so none is recorded.
  if (asked->name.ends_with(".in-addr.arpa") || asked->name.ends_with(".ip6.arpa"))
    co_return answer_reverse_query(caller, *asked);

  std::optional<Host> name = Host::parse(asked->name);
  if (name && name->address()) name.reset();
  Verdict verdict{
      engine.access().check_still_valid(caller, std::chrono::system_clock::now()).value_or(Reason::bad_target)};
  if (name && verdict.reason == Reason::bad_target) verdict = co_await judge_name(engine, caller, *name);

  if (const std::optional<std::string> given =
          caller.stub->history.without_search_domain(asked->name, Clock::now())) {
    bool is_passed_over = !verdict.allowed();
    if (!is_passed_over) is_passed_over = co_await prefers_given_name(engine, caller, *given, asked->name, verdict);
    if (is_passed_over) co_return answer_with(*asked, Code::no_such_name);
  }
  // A question is asked only once the program connects, and so names its port.
  if (verdict.allowed() || (name && engine.access().may_ask(caller, {*name, Target::any_port}, verdict.reason))) {
    if (const std::optional<Address> address = caller.stub->names.address_for(*name))
      co_return answer_with(*asked, *address);
    verdict = {Reason::too_many_names};
  }
  record_refusal(engine, caller, *asked, name, verdict);
  const bool is_our_failure = verdict.reason == Reason::too_many_names || verdict.reason == Reason::allowlist_error;
  co_return answer_with(*asked, is_our_failure ? Code::server_failure : Code::no_such_name);
}

}  // namespace postern
