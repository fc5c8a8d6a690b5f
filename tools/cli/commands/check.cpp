#include <fmt/format.h>

#include <algorithm>

#include "allowlist/policy.hpp"
#include "proxy/dns/resolve_once.hpp"
#include "proxy/inspection/summary.hpp"
#include "proxy/server/own_addresses.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/commands/squid_log.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

struct Explained {
  Verdict verdict;
  std::string explanation;
};

Explained explain_refusal(const Target& target, Verdict verdict, const std::optional<Address>& address = {},
                          std::string_view detail = {}, const std::string& rule = {}) {
  std::string explanation{describe(verdict.reason).message};
  if (!detail.empty()) explanation += ": " + printable(detail);
  if (address) explanation = fmt::format("resolves to {}: {}", address->text(), explanation);
  if (!verdict.rule.empty()) explanation += ": " + printable(verdict.rule);
  if (const std::string flag = flag_that_allows(target, verdict.reason, rule); !flag.empty())
    explanation += "; " + flag + " allows it" + caveat_of_allowing(target);
  return {std::move(verdict), std::move(explanation)};
}

// What the flags ask of each target.
struct Asked {
  bool resolve = false;
  std::string method;
  std::vector<std::string> refs;
};

class Checker {
 public:
  Checker(const ProxySettings& settings, const Allowlist& list, Asked asked)
      : settings_(settings), policy_{settings.tiers, {&list}}, asked_(std::move(asked)) {}

  Explained judge(const std::string& text) const {
    const ParsedTarget parsed = parse_target(text);
    if (const auto* bad = std::get_if<BadTarget>(&parsed)) return {policy_.refuse(*bad), std::string(bad->problem)};
    const auto& target = std::get<Target>(parsed);
    Decision decision = policy_.decide(target);
    if (!decision.admitted) return explain_refusal(target, decision.verdict);
    const std::optional<Url> url = split_url(text);
    const char* remark = decision.needs_inspection ? "; each request is inspected" : "";
    std::optional<RequestSummary> judged;
    if (decision.needs_inspection && (url || !asked_.method.empty())) {
      const std::string_view path = url ? url->path : "";
      MessageHead head{asked_.method.empty() ? "GET" : asked_.method,
                       {},
                       (path.starts_with('/') ? "" : "/") + std::string(path)};
      auto summary = summarize(head, target);
      if (const auto* objection = std::get_if<Objection>(&summary))
        return explain_refusal(target, {objection->reason}, {}, objection->problem);
      auto& request = std::get<RequestSummary>(summary);
      request.refs = asked_.refs;
      decision = policy_.decide(target, &request);
      if (!decision.admitted) {
        return explain_refusal(target, decision.verdict, {}, decision.ref.empty() ? decision.problem : decision.ref,
                               rule_for(target, request, settings_.lists.default_ports, decision.ref));
      }
      judged = std::move(request);
    }
    Explained allowed{decision.verdict, printable(decision.verdict.rule) + remark};
    if (!asked_.resolve) return allowed;

    const Resolved resolved = resolve_once(*decision.admitted, settings_.dns_servers);
    if (resolved.addresses.empty())
      return {{resolved.failure, decision.verdict.location},
              "listed, but it does not resolve: " + resolved.problem};
    if (decision.needs_inspection && !judged) judged = {{"GET"}, "/"};
    const VettedAnswers vetted = policy_.vet(*decision.admitted, resolved.addresses, judged ? &*judged : nullptr);
    if (vetted.usable.empty()) return explain_refusal(target, vetted.refusal, vetted.refused, vetted.problem);
    allowed.explanation += "; dials";
    for (const Vetted& upstream : vetted.usable) allowed.explanation += ' ' + upstream.endpoint().address.text();
    return allowed;
  }

 private:
  const ProxySettings& settings_;
  Policy policy_;
  Asked asked_;
};

std::string parse_method(const std::string& text) {
  std::string method = upper(trim(text));
  if (!is_identifier(method)) throw Error(quote(text) + " is not one method, such as POST");
  return method;
}

void print_line(const std::string& target, const Explained& explained) {
  const Verdict& verdict = explained.verdict;
  print(fmt::format("{} {} {} {} ({})\n", verdict.allowed() ? "allow" : "deny", printable(target, 2000),
                    token(verdict.reason), verdict.location.empty() ? "-" : verdict.location,
                    explained.explanation));
}

// True if nothing would be refused.
bool replay_squid_log(const Checker& checker, const std::string& path) {
  const SquidLog log = read_squid_log(path);
  std::vector<std::pair<std::string, uint64_t>> busiest_first{log.requests.begin(), log.requests.end()};
  std::ranges::stable_sort(busiest_first, std::greater{}, &std::pair<std::string, uint64_t>::second);
  uint64_t served = 0;
  uint64_t refused = 0;
  for (const auto& [target, count] : busiest_first) {
    served += count;
    Explained explained = checker.judge(target);
    if (explained.verdict.allowed()) continue;
    refused += count;
    explained.explanation = fmt::format("{} request{}; {}", count, count == 1 ? "" : "s", explained.explanation);
    print_line(target, explained);
  }
  say(fmt::format("{} of the {} requests that Squid served would be refused; it had denied {} more", refused,
                  served, log.denied_by_squid));
  if (log.unreadable_lines > 0)
    say(fmt::format("warning: {} lines of {} are not log lines", log.unreadable_lines, path));
  return refused == 0;
}

}  // namespace

int check_command(const Arguments& arguments) {
  ProxySettings settings;
  ListSources sources;
  Asked asked;
  std::vector<std::string> squid_logs;
  Syntax syntax{"check [OPTIONS] [TARGET...]",
                "Explains the verdict on each host, host:port or URL. Exits 0 if all are allowed, 1 if one is "
                "denied, 2 on bad input.",
                list_options(sources, settings.lists), Syntax::Operands::anywhere};
  syntax.add(tier_options(settings));
  syntax.add(
      {switch_option("resolve", "Also asks DNS, and holds the answers against the tiers", asked.resolve),
       parsed_option("method", "METHOD", "Of the request for each URL, where rules are about requests [GET]",
                     asked.method, parse_method),
       list_option("ref", "REF", "A ref of a push, which is a POST to a repository's /git-receive-pack",
                   asked.refs),
       list_option("squid-log", "FILE", "Lists what in Squid's access log would now be refused", squid_logs)});
  const Arguments targets = parse_arguments(syntax, arguments);
  const bool only_validates = targets.empty() && squid_logs.empty();
  if (only_validates && sources.files.empty() && sources.rules.empty())
    throw Error("there is nothing to check; give --allowlist FILE or a target");

  settings.tiers.own_addresses = own_addresses();
  const std::shared_ptr<const Allowlist> list = load_lists(sources, settings.lists, settings.tiers);
  if (only_validates) print(fmt::format("valid: {} rule{}\n", list->size(), list->size() == 1 ? "" : "s"));

  const Checker checker{settings, *list, asked};
  int status = 0;
  for (const std::string& target : targets) {
    const Explained explained = checker.judge(target);
    print_line(target, explained);
    if (!explained.verdict.allowed())
      status = std::max(status, explained.verdict.reason == Reason::bad_target ? 2 : 1);
  }
  for (const std::string& path : squid_logs) {
    if (!replay_squid_log(checker, path)) status = std::max(status, 1);
  }
  return status;
}

}  // namespace postern
