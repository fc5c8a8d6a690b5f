#include "runner/worker/result.hpp"

#include <boost/json/parse.hpp>

#include "allowlist/base64.hpp"
#include "base/text.hpp"
#include "runner/worker/schema.hpp"

namespace postern {
namespace {

std::string evidence_problem(const json::value& result, const Expectation& expected) {
  if (std::string problem = schema_problem(result_schema(), "", result); !problem.empty()) return problem;
  if (result.at("runId") != expected.run_id.c_str()) return "it is another run's";
  const json::value* evidence = result.as_object().if_contains("evidence");
  if (evidence == nullptr) return result.at("exitCode") == 0 ? "it claims success without evidence" : "";
  if (expected.production_only && evidence->at("profile") != "production") return "it is from the dev profile";
  const bool is_proxied = evidence->at("network").at("mode") == "proxy-only";
  return expected.network && is_proxied != (expected.network == NetworkMode::proxy_only)
             ? "it had another network than was asked for"
             : "";
}

void set_error(json::object& result, const Refusal& refusal) {
  result["error"] = {{"code", refusal.code()}, {"message", refusal.what()}};
}

void add_file(json::object& result, const Record& record) {
  if (record.output_cut) {
    result["exitCode"] = 125;
    return set_error(result,
                     {"too_large", "path: the file is larger than a result can hold; use the workspace routes"});
  }
  const bool is_text = valid_utf8_prefix(record.output) == record.output.size();
  result["encoding"] = is_text ? "utf8" : "base64";
  result["content"] = is_text ? record.output : to_base64(record.output);
}

void add_actions(json::object& result, const Record& record) {
  json::parse_options options;
  options.max_depth = 256;
  json::error_code error;
  json::value actions = json::parse(record.output, error, {}, options);
  const bool is_report =
      !error && schema_problem(openapi_document(), "/components/schemas/ActionReports", actions).empty();
  if (is_report) result["actions"] = std::move(actions);
  if (is_report || result.contains("error")) return;
  result["exitCode"] = 125;
  set_error(result, record.output_cut ? Refusal{"too_large", "the actions gave more than a result can hold"}
                                      : Refusal{"browser_failed", "the adapter gave no report"});
}

}  // namespace

void put_bytes(json::object& object, const std::string& key, std::string_view bytes) {
  if (valid_utf8_prefix(bytes) == bytes.size()) {
    object[key] = bytes;
  } else {
    object[key] = json::parse(json_string(bytes));
    object[key + "Base64"] = to_base64(bytes);
  }
}

std::optional<Refusal> helper_failure(const json::object& result, const std::string& errors) {
  if (const json::value* error = result.if_contains("error"))
    return Refusal{std::string(error->at("code").as_string()), std::string(error->at("message").as_string())};
  if (result.at("outcome") != "exited")
    return Refusal{"capability_failed", "the run ended as " + std::string(result.at("outcome").as_string())};
  if (result.at("exitCode") == 0) return std::nullopt;
  std::string_view message = trim(errors);
  const std::string_view code = take_until(message, ':');
  if (!is_identifier(code) || code == "tar") return Refusal{"capability_failed", printable(trim(errors), 2000)};
  return Refusal{std::string(code), printable(trim(message), 2000)};
}

json::object checked_result(const Record& record, const Expectation& expected) {
  json::error_code error;
  json::value parsed = json::parse(record.result, error);
  const std::string problem = error ? "it is not JSON" : evidence_problem(parsed, expected);
  if (!problem.empty()) throw Refusal("invalid_evidence", "the supervisor's result is not believed: " + problem);

  json::object result = std::move(parsed.as_object());
  result["state"] = "finished";
  if (!record.has_output) return result;
  put_bytes(result, "stdout", record.capability == "browser_action" ? "" : record.output);
  put_bytes(result, "stderr", record.errors);
  result["stdoutTruncated"] = record.output_cut;
  result["stderrTruncated"] = record.errors_cut;
  if (record.capability == "exec_argv") return result;

  const std::optional<Refusal> failure = helper_failure(result, record.errors);
  if (failure) set_error(result, *failure);
  if (record.capability == "artifact_read" && !failure) add_file(result, record);
  if (record.capability == "browser_action") add_actions(result, record);
  return result;
}

}  // namespace postern
