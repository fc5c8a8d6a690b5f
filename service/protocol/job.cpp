#include "service/protocol/job.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::array<std::string_view, 10> capability_names{
    "exec_argv", "artifact_write", "artifact_read", "browser_action", "service",
    "put",       "unpack",         "get",           "remove",         "file"};

}  // namespace

std::string token(Capability capability) {
  return std::string(capability_names.at(static_cast<size_t>(capability)));
}

Capability parse_capability(std::string_view token) {
  const auto* found = std::ranges::find(capability_names, token);
  if (found == capability_names.end()) throw Error("there is no capability " + quote(token));
  return static_cast<Capability>(found - capability_names.begin());
}

void validate(const Job& job) {
  if (job.allow.size() > Job::max_rules)
    throw Refusal(ErrorCode::bad_request, "allow: there are more than 1000 rules");
  if (const std::optional<double> cpus = job.limits.cpus; cpus && !(*cpus > 0 && std::isfinite(*cpus)))
    throw Refusal(ErrorCode::bad_request, "limits.cpus: must be more than 0");
  if (job.service.ready_time > Job::max_time) throw Refusal(ErrorCode::bad_request, "readyTimeoutMs: is too long");
  if (job.limits.time > Job::max_time) throw Refusal(ErrorCode::bad_request, "limits.timeoutMs: is too long");
  if (job.label.size() > Job::max_label_bytes)
    throw Refusal(ErrorCode::bad_request, "metadata: is larger than 64 KiB");
  const bool describes_sandbox = job.network != NetworkMode::off || !job.allow.empty() || !job.workspace.empty() ||
                                 !job.credentials.empty() || job.limits != Limits{.time = job.limits.time};
  if (!job.session.empty() && describes_sandbox)
    throw Refusal(ErrorCode::bad_request, "session: a run in one cannot change its sandbox");
  if (job.session.empty() && (job.capability == Capability::file || job.leaves_descendants))
    throw Refusal(ErrorCode::bad_request, "session: is missing");
}

std::string to_json(const RunResult& result, const Job& job) {
  if (job.warnings.empty()) return to_json(result);
  std::vector<std::string> warnings;
  for (const std::string& warning : job.warnings) warnings.push_back(json_string(warning));
  return to_json(result).insert(1, R"("warnings":[)" + join(warnings, ",") + "],");
}

Refusal session_ended(const std::string& id, std::string_view reason) {
  return {ErrorCode::session_ended, "session: " + quote(id) + " has ended, with the reason " + std::string(reason)};
}

Record Record::without_output() const {
  const std::string start = errors.substr(0, 100);
  const std::string code = start.substr(0, start.find(':'));
  const bool is_helpers = !starts_program(capability) && is_identifier(code);
  return {capability, result,     {},   is_helpers ? code + ": the details are gone with the run's output" : "",
          output_cut, errors_cut, false};
}

}  // namespace postern
