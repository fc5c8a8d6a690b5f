#include "runner/container/kubernetes/pod_rules.hpp"

#include <algorithm>

#include "allowlist/ceiling.hpp"
#include "allowlist/presets.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

// The rule that allows all that goes to the hosts of `rule`.
std::string without_request(const Rule& rule) {
  std::string hosts = rule.name;
  if (rule.kind == Rule::Kind::pattern) return '~' + hosts;
  if (rule.kind == Rule::Kind::any) hosts = "*";
  if (rule.kind == Rule::Kind::domain) hosts.insert(0, ".");
  if (rule.kind == Rule::Kind::subdomains) hosts.insert(0, "*.");
  if (rule.kind == Rule::Kind::range) hosts = rule.range.first().text() + '/' + std::to_string(rule.range.bits());
  return rule.ports ? hosts + ':' + rule.ports->text() : hosts;
}

// Only the cluster's proxy learns what a name resolves to, and only the Pod's sees the request.
void refuse_exception_by_address(const Rule& rule, const std::string& text) {
  if (rule.request && rule.exception && rule.kind == Rule::Kind::range)
    throw Error(quote(text) + " cannot be enforced in a Pod; write the exception for the host's name");
}

// A grant has little room, so it gets only those that can matter.
void add_ceilings_exceptions(const Allowlist& ceiling, std::vector<std::string>& granted) {
  std::vector<InspectionScope> allowed;
  for (const std::string& text : granted) {
    if (const Rule rule = parse_rule(text); !rule.exception) allowed.push_back(InspectionScope::of(rule));
  }
  for (const std::string& text : ceiling.rules()) {
    if (!text.starts_with('!')) continue;
    const Rule rule = parse_rule(text);
    refuse_exception_by_address(rule, text);
    const InspectionScope barred = InspectionScope::of(rule);
    const auto overlaps = [&](const InspectionScope& each) {
      return each.contains(barred) || barred.contains(each);
    };
    if (!rule.request && (rule.kind == Rule::Kind::range || std::ranges::any_of(allowed, overlaps)))
      granted.push_back(text);
  }
}

}  // namespace

PodRules plan_pod_rules(std::vector<std::string> rules, const std::vector<Credential>& credentials,
                        const std::shared_ptr<const Allowlist>& ceiling, const ListSettings& settings) {
  if (ceiling && std::erase(rules, "*:*") != 0) std::ranges::copy(ceiling->rules(), std::back_inserter(rules));
  ListReader reader{settings};
  reader.add_rules(rules, "allow");
  const std::shared_ptr<const Allowlist> list = reader.finish();

  PodRules plan{{}, {}, list->rules()};
  for (const Credential& credential : credentials) {
    for (const std::string& host : credential.hosts) plan.scope.add(InspectionScope::of(parse_rule(host)));
  }
  if (ceiling) plan.scope.add_exceptions_of(*ceiling, *list);
  // A preset's optional rule is no reason for a proxy of its own, with which a run loses the shared list.
  const bool is_inspected =
      !plan.scope.is_empty() || !std::ranges::all_of(list->request_rules(), is_optional_rule, &RequestRule::text);
  if (is_inspected) plan.scope.add_request_rules(*list);
  std::optional<Ceiling> most;
  if (ceiling) most.emplace(ceiling, settings.default_ports);
  for (const std::string& text : plan.all) {
    const Rule rule = parse_rule(text);
    refuse_exception_by_address(rule, text);
    if (most && !rule.exception && !most->covers(rule)) continue;
    if (!rule.request) plan.granted.push_back(text);
    if (rule.request && !rule.exception && is_inspected) plan.granted.push_back(without_request(rule));
  }
  if (ceiling) add_ceilings_exceptions(*ceiling, plan.granted);
  return plan;
}

}  // namespace postern
