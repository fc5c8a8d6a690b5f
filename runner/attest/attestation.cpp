#include "runner/attest/attestation.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"
#include "runner/attest/envelope.hpp"
#include "runner/attest/redaction.hpp"

namespace postern {
namespace {

namespace json = boost::json;

constexpr size_t max_listed_rules = 10'000;
constexpr size_t max_listed_rule_bytes = size_t{1} << 20;
constexpr size_t max_secret_bytes = size_t{2} << 20;
constexpr size_t max_journal_bytes = size_t{4} << 20;

std::string now() { return utc_time(std::chrono::system_clock::now()); }

template <typename Range>
json::array array_of(const Range& values) {
  return json::array(values.begin(), values.end());
}

json::array ranges_of(const std::vector<Cidr>& ranges) {
  json::array texts;
  for (const Cidr& range : ranges) texts.emplace_back(range.text());
  return texts;
}

// Of a variable only the name is told, since any value may be a secret.
json::object describe(const ProcessSpec& process) {
  json::array names;
  for (const auto& variable : process.environment) names.emplace_back(variable.first);
  json::object object{{"command", array_of(process.command)}, {"variables", std::move(names)}};
  if (!process.folder.empty()) object["folder"] = process.folder;
  return object;
}

// What decides a verdict, beside the rules. A parent's password is left out.
json::object describe_policy(const RunSpec& spec, const ProxySettings& proxy) {
  const PrivateAccess& lifted = proxy.tiers.lifted;
  json::array opened = ranges_of(lifted.ranges);
  if (lifted.all) opened.emplace_back("all");
  for (const std::string& name : lifted.names) opened.emplace_back(name);
  for (const std::string& suffix : lifted.suffixes) opened.emplace_back('*' + suffix);
  json::array servers;
  for (const Endpoint& server : proxy.dns_servers) servers.emplace_back(server.text());
  const auto or_null = [](const std::optional<uint64_t>& bytes) {
    return bytes ? json::value(*bytes) : json::value();
  };
  return {{"defaultPorts", proxy.lists.default_ports.text()},
          {"allowPrivate", std::move(opened)},
          {"addPrivate", ranges_of(proxy.tiers.added_private)},
          {"addFloor", ranges_of(proxy.tiers.added_floor)},
          {"parent", proxy.parent ? json::value(proxy.parent->target.text()) : json::value()},
          {"parentResolves", proxy.parent_resolves_unvetted},
          {"dns", std::move(servers)},
          {"ca", array_of(proxy.authority_files)},
          {"uploadBudget", or_null(proxy.limits.upload_budget)},
          {"downloadBudget", or_null(proxy.limits.download_budget)},
          {"timeoutMs", spec.sandbox.limits.time ? json::value(spec.sandbox.limits.time->count()) : json::value()},
          {"learn", spec.learning_allows_public_hosts},
          {"ask", spec.ask_timeout.has_value()}};
}

std::vector<std::string> without(const std::vector<std::string>& rules, const std::vector<std::string>& others) {
  const std::set<std::string_view> known{others.begin(), others.end()};
  std::vector<std::string> rest;
  std::ranges::copy_if(rules, std::back_inserter(rest),
                       [&](const std::string& rule) { return !known.contains(rule); });
  return rest;
}

json::value describe_audit(const RunResult& result, AuditFormat format) {
  const Traffic* traffic =
      result.evidence && result.evidence->network.traffic ? &*result.evidence->network.traffic : nullptr;
  // Without a network, nothing can have been asked of the proxy.
  const bool has_no_requests = result.evidence && result.evidence->network.mode == NetworkMode::off;
  if (!has_no_requests && (traffic == nullptr || !traffic->audit)) return nullptr;
  const LineTally::Sum sum = has_no_requests ? LineTally{}.sum() : *traffic->audit;
  return json::object{{"format", format == AuditFormat::squid ? "squid" : "json"},
                      {"records", sum.written},
                      {"lost", sum.lost},
                      {"sha256", sum.sha256}};
}

json::object subject(std::string_view name, const json::value& sha256) {
  return {{"name", name}, {"digest", json::object{{"sha256", sha256}}}};
}

}  // namespace

json::object describe_rules(const std::vector<std::string>& rules, bool is_listed) {
  Sha256 digest;
  json::array list;
  size_t bytes = 0;
  for (const std::string& rule : rules) {
    digest.add(rule + '\n');
    bytes += rule.size();
    if (is_listed && list.size() < max_listed_rules && bytes <= max_listed_rule_bytes) list.emplace_back(rule);
  }
  json::object object{{"count", rules.size()}, {"sha256", digest.digest()}};
  if (is_listed) object["list"] = std::move(list);
  return object;
}

json::object describe_change(std::string_view kind, const std::vector<std::string>& before,
                             const std::vector<std::string>& after) {
  return {{"kind", kind},
          {"added", describe_rules(without(after, before))},
          {"removed", describe_rules(without(before, after))}};
}

bool Attestation::Journal::add(json::object entry) {
  const size_t size = json::serialize(entry).size();
  if (size > max_journal_bytes - bytes) {
    ++left_out;
    return false;
  }
  bytes += size;
  entries.push_back(std::move(entry));
  return true;
}

Attestation::Attestation(const RunSpec& spec, const ProxySettings& proxy)
    : audit_format_(proxy.audit_format), predicate_{{"runId", spec.id}, {"startedOn", now()}} {
  const json::object process = describe(spec.process);
  predicate_.insert(process.begin(), process.end());
  predicate_["policy"] = describe_policy(spec, proxy);
  add_secrets(spec.process);
  for (const Credential& credential : spec.credentials) secrets_.insert(credential.value);
}

void Attestation::add_secrets(const ProcessSpec& process) {
  for (const std::string& name : process.secret_names) {
    const auto variable = process.environment.find(name);
    if (variable == process.environment.end() || secrets_.contains(variable->second)) continue;
    if (secret_bytes_ + variable->second.size() > max_secret_bytes)
      throw Refusal(ErrorCode::bad_request, "secrets: a signed sandbox takes 2 MiB of them in all its commands");
    secret_bytes_ += variable->second.size();
    secrets_.insert(variable->second);
  }
}

void Attestation::note(std::string_view field, json::value value) {
  const std::lock_guard lock{mutex_};
  predicate_[field] = std::move(value);
}

void Attestation::note_sandbox(const SandboxSpec& sandbox) {
  json::array shares;
  const auto add = [&](const char* role, const std::string& path, bool is_writable) {
    if (path.empty()) return;
    shares.push_back(
        json::object{{"role", role}, {"path", exists(path) ? real_path(path) : path}, {"writable", is_writable}});
  };
  add("workspace", sandbox.workspace, true);
  add("home", sandbox.home, true);
  for (const Share& share : sandbox.shares) add("share", share.path, share.writable);
  for (const HiddenPath& hidden : sandbox.hidden) add("hidden", hidden.path, false);
  note("shares", std::move(shares));
  note("gitWritable", sandbox.git_hooks_and_config_writable);
}

void Attestation::note_rules(const std::vector<std::string>& rules) { note("rules", describe_rules(rules)); }

void Attestation::note_session(Attestation& session) {
  const std::scoped_lock locks{mutex_, session.mutex_};
  predicate_["session"] = session.predicate_.at("runId");
  predicate_["shares"] = session.predicate_.at("shares");
  predicate_.erase("rules");
  secrets_.insert(session.secrets_.begin(), session.secrets_.end());
}

void Attestation::note_command(const ProcessSpec& process, const std::string& run) {
  json::object entry = run.empty() ? describe(process) : json::object{{"runId", run}};
  entry["time"] = now();
  const std::lock_guard lock{mutex_};
  add_secrets(process);
  commands_.add(std::move(entry));
}

Attestation::Confirm Attestation::begin_change(json::object change) {
  change["time"] = now();
  change["confirmed"] = false;
  const std::lock_guard lock{mutex_};
  if (!changes_.add(std::move(change))) return [] {};
  return [self = shared_from_this(), index = changes_.entries.size() - 1] {
    const std::lock_guard again{self->mutex_};
    self->changes_.entries[index].at("confirmed") = true;
  };
}

std::string Attestation::sign(const RunResult& result, const PrivateKey& key) {
  const std::string result_text = to_json(result);
  const std::lock_guard lock{mutex_};
  json::object predicate = predicate_;
  predicate["finishedOn"] = now();
  predicate["ruleChanges"] = changes_.entries;
  predicate["ruleChangesLeftOut"] = changes_.left_out;
  predicate["furtherCommands"] = commands_.entries;
  predicate["furtherCommandsLeftOut"] = commands_.left_out;
  predicate["result"] = json::parse(result_text);
  // A session's records carry its own id, and so belong in its own statement.
  predicate["audit"] = predicate.contains("session") ? json::value() : describe_audit(result, audit_format_);

  json::array subjects{subject("result", json::value(sha256(result_text)))};
  for (const char* field : {"audit", "review"}) {
    if (const json::value* part = predicate.if_contains(field); part != nullptr && part->is_object())
      subjects.push_back(subject(field, part->at("sha256")));
  }
  json::value statement = json::object{{"_type", in_toto_statement_type},
                                       {"subject", std::move(subjects)},
                                       {"predicateType", run_predicate_type},
                                       {"predicate", std::move(predicate)}};
  redact(statement, secrets_);
  return sign_envelope(json::serialize(statement), key);
}

}  // namespace postern
