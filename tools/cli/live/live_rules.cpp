#include "tools/cli/live/live_rules.hpp"

#include <algorithm>

#include "allowlist/policy.hpp"
#include "base/text.hpp"
#include "proxy/policy/routes.hpp"
#include "runner/attest/attestation.hpp"

namespace postern {
namespace {

// Of two rules about the same hosts, the later one stands. One without ports is about all of them.
bool undoes(const Rule& later, const Rule& earlier) {
  const bool has_same_hosts =
      later.kind == earlier.kind && later.name == earlier.name && later.range == earlier.range;
  // A rule about some requests never undoes one about more.
  if (later.request && !(earlier.request && later.request->covers(*earlier.request))) return false;
  const auto ports_of = [](const Rule& rule) { return rule.ports ? rule.ports->text() : ""; };
  return has_same_hosts && later.exception != earlier.exception &&
         (!later.ports || ports_of(later) == ports_of(earlier));
}

std::vector<std::string> rules_of(const Allowlist* list) {
  return list != nullptr ? list->rules() : std::vector<std::string>{};
}

}  // namespace

live::RuleChanged LiveRules::change(const live::ChangeRule& request) {
  const std::string text{rule_on_line(request.rule)};
  if (text.starts_with('!')) throw Error("give the rule without \"!\"; `postern deny` makes an exception of it");
  live::RuleChanged changed{(request.allows ? "" : "!") + text};
  const Rule rule = parse_rule(changed.added);

  const std::lock_guard lock{mutex_};
  std::vector<std::string> changes;
  for (const std::string& earlier : changes_) {
    if (earlier != changed.added)
      (undoes(rule, parse_rule(earlier)) ? changed.withdrawn : changes).push_back(earlier);
  }
  changes.push_back(changed.added);
  if (changes.size() > max_changes) throw Error("the run has had 10,000 rules added; put them in a list");
  ListReader reader{settings_.lists, settings_.tiers, read_};
  reader.add_rules(changes, "allow");
  const std::shared_ptr<const Allowlist> list = reader.finish();
  sandbox_.add_routes(routes_for(*list, settings_.tiers));
  std::vector<std::string> rules = list->rules();
  Attestation::Confirm confirm;
  if (attestation_) {
    boost::json::object change = describe_change(request.allows ? "allow" : "deny", added_rules_, rules);
    change["rule"] = text;
    confirm = attestation_->begin_change(std::move(change));
  }
  proxy_.change_rules(run_, rules);
  if (confirm) confirm();
  added_rules_ = std::move(rules);
  changes_ = std::move(changes);
  if (request.allows) changed.obstacle = find_obstacle(text, *list);
  return changed;
}

std::string LiveRules::find_obstacle(const std::string& rule, const Allowlist& changes) const {
  const ParsedTarget parsed = parse_authority(rule, 443);
  const auto* target = std::get_if<Target>(&parsed);
  if (target == nullptr) return {};
  const Verdict verdict = Policy{settings_.tiers, {lists_.get(), &changes}}.decide(*target).verdict;
  if (verdict.allowed() || verdict.reason == Reason::not_listed || verdict.reason == Reason::port_not_listed)
    return {};
  std::string obstacle = target->text() + " stays refused (" + std::string(token(verdict.reason)) + ')';
  if (!verdict.rule.empty()) obstacle += " by " + quote(verdict.rule) + " at " + verdict.location;
  if (verdict.reason == Reason::private_address)
    obstacle += "; start a run with " + flag_that_allows(*target, verdict.reason);
  return obstacle;
}

void LiveRules::replace_lists(std::shared_ptr<const Allowlist> lists) {
  const std::lock_guard lock{mutex_};
  if (lists) sandbox_.add_routes(routes_for(*lists, settings_.tiers));
  Attestation::Confirm confirm;
  if (attestation_) {
    confirm = attestation_->begin_change(
        describe_change(lists ? "reload" : "broken", rules_of(lists_.get()), rules_of(lists.get())));
  }
  proxy_.change_shared_rules(lists.get());
  if (confirm) confirm();
  lists_ = std::move(lists);
}

}  // namespace postern
