#include "service/supervisor/session_report.hpp"

#include <array>
#include <boost/json/serialize.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "service/supervisor/run_context.hpp"

namespace postern {
namespace {

namespace json = boost::json;

json::object summary_of(const SessionFacts& facts) {
  json::object object{
      {"id", facts.id},
      {"state", facts.end ? "ended" : "running"},
      {"createdAt", utc_time(facts.created)},
      {"expiresAt", utc_time(facts.expires)},
      {"runs", json::object{{"running", facts.end ? 0 : facts.running}, {"started", facts.started}}}};
  if (facts.end) object["endReason"] = token(*facts.end);
  if (facts.idle_time) object["idleTimeoutMs"] = facts.idle_time->count();
  if (!facts.workspace.empty()) object["workspace"] = facts.workspace;
  return object;
}

SessionReport report_of(const SessionFacts& facts, std::string json) {
  return {std::move(json), facts.end ? std::string(token(*facts.end)) : "", facts.label, facts.limits};
}

}  // namespace

std::string_view token(SessionEnd reason) {
  constexpr std::array<std::string_view, 6> tokens{"deleted",       "idle",  "expired", "supervisor_stopped",
                                                   "out_of_memory", "failed"};
  return tokens.at(static_cast<size_t>(reason));
}

SessionReport summarize(const SessionFacts& facts) { return report_of(facts, json::serialize(summary_of(facts))); }

SessionReport report_whole(SessionFacts facts, const HostSettings& host) {
  add_supervisors_evidence(facts.evidence, host, false);
  json::object object = summary_of(facts);
  object["allow"] = json::array(facts.allow.begin(), facts.allow.end());
  if (!facts.warnings.empty()) object["warnings"] = json::array(facts.warnings.begin(), facts.warnings.end());
  if (facts.error)
    object["error"] = {{"code", token(facts.error->code)}, {"message", printable(facts.error->message, 4096)}};
  const std::string whole = json::serialize(object).insert(1, R"("evidence":)" + to_json(facts.evidence) + ',');
  return report_of(facts, with_attestation(whole, facts.attestation));
}

}  // namespace postern
