#include "allowlist/policy.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

// Which of two lists' verdicts stands.
int weight(const Verdict& verdict) {
  switch (verdict.reason) {
    case Reason::excepted: return 4;
    case Reason::listed: return verdict.is_partial ? 2 : 3;
    case Reason::port_not_listed: return 1;
    default: return 0;
  }
}

Verdict match_one(const Policy& policy, const Allowlist& list, const Target& target) {
  for (const KnownVerdict& known : policy.known) {
    if (known.list.get() == &list && known.target == target) return known.verdict;
  }
  return list.match(target);
}

// `most` gets the ceiling's verdict, if there is a ceiling.
Verdict match_all(const Policy& policy, const Target& target, Verdict& most) {
  Verdict strongest;
  for (const Allowlist* list : policy.lists) {
    if (list == nullptr) return {Reason::allowlist_error};
    Verdict verdict = match_one(policy, *list, target);
    if (weight(verdict) > weight(strongest)) std::swap(strongest, verdict);
    std::ranges::copy(verdict.request_rules, std::back_inserter(strongest.request_rules));
  }
  if (!policy.ceiling) return strongest;
  if (*policy.ceiling == nullptr) return {Reason::allowlist_error};
  most = match_one(policy, **policy.ceiling, target);
  const bool is_over = most.reason == Reason::excepted || (strongest.allowed() && !most.allowed());
  if (!is_over) return strongest;
  return {most.reason, most.location, most.rule, false, std::move(strongest.request_rules)};
}

RequestVerdict judge_under(const Policy& policy, const Verdict& on_host, const Verdict& most,
                           const RequestSummary& request) {
  RequestVerdict judged = judge_request(on_host, request);
  if (judged.verdict.reason == Reason::request_not_listed && policy.learning_allows_public_hosts) {
    Verdict learning{Reason::listed, std::string(allowed_by_learning), {}, false, on_host.request_rules};
    std::erase_if(learning.request_rules, [](const RequestRule* rule) { return !rule->exception; });
    judged = judge_request(learning, request);
  }
  if (!judged.verdict.allowed() || !policy.ceiling) return judged;
  RequestVerdict by_ceiling = judge_request(most, request);
  return by_ceiling.verdict.allowed() ? std::move(judged) : std::move(by_ceiling);
}

// What the exceptions about requests to an address say of a request to a name that resolves there.
RequestVerdict judge_by_address(const Verdict& as_address, const Verdict& most, const RequestSummary* request) {
  Verdict open{Reason::listed};
  for (const Verdict* verdict : {&as_address, &most})
    std::ranges::copy_if(verdict->request_rules, std::back_inserter(open.request_rules), &RequestRule::exception);
  if (open.request_rules.empty()) return {open};
  if (request != nullptr) return judge_request(open, *request);
  const RequestRule& rule = *open.request_rules.front();
  return {{Reason::not_inspectable, rule.location, rule.text},
          "an exception about requests covers its address, so write that exception for the name too"};
}

}  // namespace

Decision Policy::decide(const Target& target, const RequestSummary* request) const {
  const std::optional<Address>& address = target.host.address();
  if (address && tiers.in_floor({*address, target.port})) return {{Reason::ssrf_floor}};

  Verdict most;
  Verdict verdict = match_all(*this, target, most);
  const bool unlisted = verdict.reason == Reason::not_listed || verdict.reason == Reason::port_not_listed;
  const bool learned = unlisted && learning_allows_public_hosts;
  if (learned) verdict = {Reason::listed, std::string(allowed_by_learning), {}, false, verdict.request_rules};
  if (!verdict.allowed()) return {verdict};
  if (is_localhost(target.host.name())) return {{Reason::ssrf_floor}};

  Admitted admitted{target, learned};
  if (address) {
    VettedAnswers vetted = vet(admitted, {&*address, 1});
    if (vetted.usable.empty()) return {std::move(vetted.refusal)};
  }
  const bool needs_inspection = depends_on_request(verdict) || depends_on_request(most) ||
                                (credential_hosts != nullptr && credential_hosts->match(target).allowed());
  if (request == nullptr) return {std::move(verdict), std::move(admitted), needs_inspection};
  RequestVerdict judged = judge_under(*this, verdict, most, *request);
  if (!judged.verdict.allowed())
    return {std::move(judged.verdict), {}, true, judged.problem, std::move(judged.ref)};
  judged.verdict.is_partial = verdict.is_partial;
  return {std::move(judged.verdict), std::move(admitted), needs_inspection};
}

VettedAnswers Policy::vet(const Admitted& admitted, std::span<const Address> answers,
                          const RequestSummary* request) const {
  const Target& target = admitted.target();
  VettedAnswers result;
  const auto drop = [&](const Address& answer, Verdict why, std::string_view problem = {}) {
    if (result.refused && why.reason != Reason::ssrf_floor) return;  // The gravest is reported.
    result.refusal = std::move(why);
    result.refused = answer;
    result.problem = problem;
  };
  for (const Address& answer : answers) {
    const auto vetted = tiers.vet({answer, target.port}, target.host.name());
    if (const Reason* tier = std::get_if<Reason>(&vetted)) {
      drop(answer, {*tier});
      continue;
    }
    Verdict most;
    Verdict as_address = match_all(*this, Target{Host{answer}, target.port}, most);
    if (as_address.reason == Reason::excepted || as_address.reason == Reason::allowlist_error) {
      drop(answer, std::move(as_address));
    } else if (admitted.only_learned_ && tiers.is_private(answer)) {
      drop(answer, {Reason::private_address});
    } else if (RequestVerdict judged = judge_by_address(as_address, most, request);
               !judged.verdict.allowed() && !target.host.address()) {  // An address is judged by decide().
      drop(answer, std::move(judged.verdict), judged.problem);
    } else {
      result.usable.push_back(std::get<Vetted>(vetted));
    }
  }
  return result;
}

Verdict Policy::refuse(const BadTarget& bad) const {
  return {bad.disguised && tiers.in_floor({*bad.disguised, 0}) ? Reason::ssrf_floor : Reason::bad_target};
}

void add_private_access(Tiers& tiers, std::string_view what) {
  PrivateAccess& lifted = tiers.lifted;
  what = trim(what);
  if (equal_ignoring_case(what, "all")) {
    lifted.all = true;
    return;
  }
  const Rule rule = parse_rule(what);
  const bool covers_host = rule.kind == Rule::Kind::exact || rule.kind == Rule::Kind::domain;
  const bool covers_subdomains = rule.kind == Rule::Kind::domain || rule.kind == Rule::Kind::subdomains;
  const bool is_range = rule.kind == Rule::Kind::range;
  if (rule.exception || rule.ports || !(covers_host || covers_subdomains || is_range)) {
    throw Error(quote(what) + R"( is not a range, a name or "all"; ports and patterns belong in the allowlist)");
  }
  if (is_range) lifted.ranges.push_back(rule.range);
  if (covers_host) lifted.names.push_back(rule.name);
  if (covers_subdomains) lifted.suffixes.push_back('.' + rule.name);
}

std::string flag_that_allows(const Target& target, Reason reason, const std::string& rule) {
  // Brackets mean something to a shell.
  const auto for_shell = [](const std::string& word) { return word.starts_with('[') ? '\'' + word + '\'' : word; };
  if (is_localhost(target.host.name())) return {};
  const std::string lift = "--allow-private " + target.host.text();
  const std::optional<Address>& address = target.host.address();
  const std::string and_lift = address && Tiers{}.is_private(*address) ? ' ' + lift : "";
  switch (reason) {
    case Reason::not_listed:
      return "--allow " + for_shell(target.port == Target::any_port ? target.text() : rule_for(target)) + and_lift;
    case Reason::port_not_listed: return "--allow " + for_shell(target.text()) + and_lift;
    case Reason::request_not_listed: return rule.empty() ? "" : "--allow '" + rule + '\'';
    case Reason::private_address: return lift;
    default: return {};
  }
}

std::string caveat_of_allowing(const Target& target) {
  if (target.host.name() != "storage.googleapis.com")
    return target.port == Target::any_port
               ? "; for a port other than the default ones, write " + target.text() + ":PORT"
               : "";
  return "; that host serves everyone's buckets, so data can be sent out there, whereas @go lets only Go's modules "
         "be read, if TLS can be inspected";
}

}  // namespace postern
