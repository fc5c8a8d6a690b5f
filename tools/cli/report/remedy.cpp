#include "tools/cli/report/remedy.hpp"

#include <fmt/format.h>

#include "allowlist/policy.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "proxy/policy/traffic.hpp"

namespace postern::report {
namespace {

bool is_for_lack_of_rule(Reason reason) {
  return reason == Reason::not_listed || reason == Reason::port_not_listed || reason == Reason::request_not_listed;
}

// One refusal, held against the rules that were given, or against none.
class Case {
 public:
  Case(const Subject& subject, Target target, const Rules& rules) : rules_(rules), target_(std::move(target)) {
    if (subject.method.empty() || target_.port == Target::any_port) return;
    request_ = summarize_logged(subject.method, subject.path, GitService::fetch);
    if (verdict() == Reason::listed) request_ = summarize_logged(subject.method, subject.path, GitService::push);
  }

  const Target& target() const { return target_; }
  bool is_request() const { return request_.has_value(); }

  Reason verdict() const { return decide(rules_.tiers, nullptr); }

  // Fills in the rule if it works, and otherwise says what stands in its way.
  void suggest(Reason cause, Remedy& remedy) const {
    const Reason now = verdict();
    if (now == Reason::listed) {
      remedy.meaning += "; the rules that were given allow it";
      return;
    }
    const std::string rule = rule_text(cause, now);
    Allowlist added{rules_.default_ports};
    try {
      added.add(parse_rule(rule), rule, "report", 1);
    } catch (const Error&) {
      remedy.meaning += "; no rule can name it";
      return;
    }
    Tiers lifted = rules_.tiers;
    lifted.lifted.all = true;
    const Reason then = decide(lifted, &added);
    const bool depends_on_unknown_path = then == Reason::ambiguous_path && request_ && request_->path.empty();
    if (then != Reason::listed && !depends_on_unknown_path) {
      remedy.meaning = std::string(describe(then).message) + ", so no further rule allows it";
      return;
    }
    remedy.rule = rule;
    remedy.caveat = caveat_of(rule);
    if (decide(rules_.tiers, &added) == Reason::private_address)
      remedy.flag = flag_that_allows(target_, Reason::private_address);
  }

 private:
  Reason decide(const Tiers& tiers, const Allowlist* added) const {
    Policy policy{tiers, {}};
    for (const Allowlist* list : {rules_.list.get(), added}) {
      if (list != nullptr) policy.lists.push_back(list);
    }
    return policy.decide(target_, request_ ? &*request_ : nullptr).verdict.reason;
  }

  std::string rule_text(Reason cause, Reason now) const {
    if (request_) {
      RequestSummary request = *request_;
      request.refs.emplace();
      return rule_for(target_, request, rules_.default_ports);
    }
    const bool names_port = cause == Reason::port_not_listed || now == Reason::port_not_listed;
    return names_port || target_.port == Target::any_port ? target_.text()
                                                          : rule_for(target_, rules_.default_ports);
  }

  // A rule about requests can be wider than the request, since a log has only a part of that.
  std::string caveat_of(const std::string& rule) const {
    if (!request_) {
      const std::string caveat = caveat_of_allowing(target_);
      return caveat.empty() ? caveat : caveat.substr(2);
    }
    std::vector<std::string> caveats;
    if (rule.starts_with("ANY ")) caveats.emplace_back("it allows every method");
    if (rule.starts_with("git-push ")) caveats.emplace_back("it allows every ref, so add those that you mean");
    if (rule.starts_with("git-fetch ") && !request_->query.empty())
      caveats.emplace_back("if this was the start of a push, write git-push");
    if (rule.ends_with("/**")) caveats.emplace_back("it allows a whole folder");
    if (rule.find('/') == std::string::npos) {
      caveats.emplace_back(request_->path.empty() ? "it allows every path, since only --audit-paths records them"
                                                  : "it allows every path, since no rule can name this one");
    }
    return join(caveats, "; ");
  }

  const Rules& rules_;
  Target target_;
  std::optional<RequestSummary> request_;
};

// Squid's format has only a status. 403 stands for all that rules and tiers refuse, and a lookup has none.
Remedy remedy_without_reason(const Subject& subject, const Case& refused, const Rules& rules) {
  Remedy remedy = explain_failure(subject);
  if (subject.status != 403 && refused.target().port != Target::any_port) return remedy;
  const Reason now = refused.verdict();
  if (now == Reason::listed) {
    remedy.meaning = "the rules that were given allow it, so a deny tier or another check may have refused it";
    return remedy;
  }
  const bool is_known = (rules.list || now == Reason::ssrf_floor) && now != Reason::ambiguous_path;
  if (is_known) remedy = {std::string(token(now)), std::string(describe(now).message)};
  if (now == Reason::private_address) remedy.flag = flag_that_allows(refused.target(), now);
  if (is_known && !is_for_lack_of_rule(now)) return remedy;
  refused.suggest(now, remedy);
  if (!is_known && !remedy.rule.empty())
    remedy.caveat +=
        (remedy.caveat.empty() ? "" : "; ") + std::string("it helps only if a missing rule was the cause");
  return remedy;
}

}  // namespace

Remedy explain_failure(const Subject& failure) {
  if (failure.reason.empty())
    return {failure.status == 0 ? "-" : fmt::format("status {}", failure.status), "the log does not say why"};
  const std::optional<Reason> reason = parse_reason(failure.reason);
  return {failure.reason, reason ? std::string(describe(*reason).message) : "unknown to this version of Postern"};
}

Remedy find_remedy(const Subject& refusal, const Rules& rules, bool resolves_to_floor) {
  Remedy remedy = explain_failure(refusal);
  std::optional<Target> target = refusal.target();
  if (!target) return remedy;
  std::optional<Reason> cause = parse_reason(refusal.reason);
  const std::optional<Reason> hello = parse_reason(refusal.hello_reason);
  if (cause == Reason::sni_mismatch && hello) {
    const std::optional<Host> name = Host::parse(refusal.server_name);
    if (name) target->host = *name;
    if (flag_that_allows(*target, *hello).empty())
      remedy.meaning = Traffic::Destination{*target, *cause, 1, hello}.advice();
    if (!name) return remedy;
    cause = hello;
  }
  if (resolves_to_floor) {
    if (cause != Reason::ssrf_floor) remedy.meaning += "; it has resolved to an address that no rule allows";
    return remedy;
  }

  const Case refused{refusal, *target, rules};
  if (refusal.reason.empty()) return remedy_without_reason(refusal, refused, rules);
  if (cause == Reason::private_address) remedy.flag = flag_that_allows(*target, *cause);
  // A tunnel that was cut off when its host got rules about requests has no request that a rule could name.
  if (!cause || !is_for_lack_of_rule(*cause) || (cause == Reason::request_not_listed && !refused.is_request()))
    return remedy;
  refused.suggest(*cause, remedy);
  return remedy;
}

}  // namespace postern::report
