#include "tools/cli/report/rule_usage.hpp"

#include <algorithm>

namespace postern::report {
namespace {

using Kind = RequestPattern::Kind;

// Whether `rule` allows the request, or could if the log had all of it.
bool may_allow(const RequestRule& rule, const LogRecord& record) {
  if (rule.exception) return false;
  if (!record.is_http_request()) return true;
  if (record.path.empty()) {
    return rule.pattern->kind == Kind::methods ? rule.pattern->has_method(record.method)
                                               : record.method == "GET" || record.method == "POST";
  }
  RequestSummary request = summarize_logged(
      record.method, record.path, rule.pattern->kind == Kind::git_push ? GitService::push : GitService::fetch);
  request.refs.emplace();  // A push of no refs fits every rule for its repository.
  const Reason alone = judge_request({Reason::listed, {}, {}, true, {&rule}}, request).verdict.reason;
  // It may allow one reading of the path, and other rules the rest.
  return alone == Reason::listed || (alone == Reason::ambiguous_path && !record.is_refused);
}

}  // namespace

RequestSummary summarize_logged(const std::string& method, const std::string& path, GitService service) {
  RequestSummary request{{method}, path};
  if (path.ends_with("/info/refs"))
    request.query = service == GitService::fetch ? "service=git-upload-pack" : "service=git-receive-pack";
  return request;
}

bool RuleUsage::note(const LogRecord& record) {
  if (!list_ || !record.target) return false;
  if (record.server_name) {
    const Verdict on_name = list_->match({*record.server_name, record.target->port});
    if (on_name.allowed() && !on_name.is_partial) used_.insert({on_name.location, on_name.rule});
  }
  const Verdict verdict = list_->match(*record.target);
  if (!verdict.allowed()) return false;
  if (!verdict.is_partial) used_.insert({verdict.location, verdict.rule});
  if (verdict.is_partial && !(record.is_refused && record.path.empty())) note_request_rules(record, verdict);
  return depends_on_request(verdict);
}

void RuleUsage::note_request_rules(const LogRecord& record, const Verdict& on_host) {
  std::vector<const RequestRule*> rules = on_host.request_rules;
  std::erase_if(rules, [&](const RequestRule* rule) { return !may_allow(*rule, record); });
  // Where the log names one of them, that one has decided. But each ref or reading may have needed its own.
  const auto named = std::ranges::find(rules, record.rule, &RequestRule::location);
  if (named != rules.end() && (*named)->pattern->refs.empty() &&
      PathReadings::of_request(record.path).all().size() <= 1)
    rules = {*named};
  for (const RequestRule* rule : rules) used_.insert({rule->location, rule->text});
}

bool RuleUsage::is_used(const WrittenRule& rule) const { return used_.contains({location_of(rule), rule.text}); }

std::string location_of(const WrittenRule& rule) { return rule.source + ':' + std::to_string(rule.line); }

}  // namespace postern::report
