#include "service/api/result.hpp"

#include <boost/json/parse.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "service/api/schema.hpp"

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
  result["error"] = {{"code", token(refusal.code())}, {"message", refusal.what()}};
}

void fail(json::object& result, const Refusal& refusal) {
  result["exitCode"] = 125;
  set_error(result, refusal);
}

// A line for each action. One that is not whole was cut off, and the result says by what.
void add_actions(json::object& result, const Record& record) {
  json::parse_options options;
  options.max_depth = 256;
  json::array actions;
  for (const std::string_view line : split(record.output, "\n")) {
    boost::system::error_code error;
    json::value action = json::parse(line, error, {}, options);
    if (!error) actions.push_back(std::move(action));
  }
  const bool is_report = schema_problem(openapi_document(), "/components/schemas/ActionReports", actions).empty();
  if (!result.contains("error") && (!is_report || actions.empty()))
    fail(result, {ErrorCode::browser_failed, "the adapter gave no report"});
  if (is_report) result["actions"] = std::move(actions);
}

// What a helper in the sandbox made of its job. It stays the same when the output is no longer kept.
void add_verdict(json::object& result, const Record& record) {
  if (moves_files(record.capability)) return;  // Its errors went to the route.
  const bool is_program = starts_program(record.capability);
  if (is_program && (result.at("exitCode") != 126 || !record.errors.starts_with("bad_cwd: "))) return;
  if (const std::optional<Refusal> failure = capability_failure(result, record.errors)) {
    set_error(result, *failure);
  } else if (record.output_cut) {
    fail(result,
         {ErrorCode::too_large, record.capability == Capability::browser_action
                                    ? "the actions gave more than a result can hold"
                                    : "path: the file is larger than a result can hold; use the workspace routes"});
  }
}

}  // namespace

Refusal refusal_in(const json::value& error) {
  return {parse_error_code(error.at("code").as_string()).value_or(ErrorCode::capability_failed),
          std::string(error.at("message").as_string())};
}

std::optional<Refusal> capability_failure(const json::object& result, const std::string& errors) {
  if (const json::value* error = result.if_contains("error")) return refusal_in(*error);
  if (result.at("outcome") != "exited")
    return Refusal{ErrorCode::capability_failed,
                   "the run ended as " + std::string(result.at("outcome").as_string())};
  if (result.at("exitCode") == 0) return std::nullopt;
  std::string_view message = trim(errors);
  const std::optional<ErrorCode> code = parse_error_code(take_until(message, ':'));
  if (!code) return Refusal{ErrorCode::capability_failed, printable(trim(errors), 2000)};
  return Refusal{*code, printable(trim(message), 2000)};
}

json::object checked_session(const std::string& text, bool production_only) {
  boost::system::error_code no_json;
  json::value session = json::parse(text, no_json);
  std::string problem = schema_problem(openapi_document(), "/components/schemas/SessionSummary", session);
  if (problem.empty()) problem = schema_problem(result_schema(), "/$defs/evidence", value_at(session, "/evidence"));
  if (problem.empty() && production_only && session.at("evidence").at("profile") != "production")
    problem = "it is from the dev profile";
  if (!problem.empty())
    throw Refusal(ErrorCode::invalid_evidence, "the supervisor's session is not believed: " + problem);
  return std::move(session.as_object());
}

json::object checked_result(const Record& record, const Expectation& expected) {
  boost::system::error_code error;
  json::value parsed = json::parse(record.result, error);
  const std::string problem = error ? "it is not JSON" : evidence_problem(parsed, expected);
  if (!problem.empty())
    throw Refusal(ErrorCode::invalid_evidence, "the supervisor's result is not believed: " + problem);

  json::object result = std::move(parsed.as_object());
  result["state"] = "finished";
  add_verdict(result, record);
  if (record.has_output && record.capability == Capability::browser_action) add_actions(result, record);
  return result;
}

}  // namespace postern
