#include "service/api/request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>
#include <csignal>
#include <cstring>

#include "allowlist/base64.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "service/api/schema.hpp"
#include "service/api/warnings.hpp"

namespace postern {
namespace {

constexpr size_t max_path_bytes = 3072;
constexpr size_t max_command_bytes = size_t{1} << 20;
constexpr std::chrono::minutes default_idle_time{15};

[[noreturn]] void reject(const std::string& message) { throw Refusal(ErrorCode::bad_request, message); }

std::string text_of(const json::object& object, std::string_view key) {
  const json::value* value = object.if_contains(key);
  return value != nullptr ? std::string(value->as_string()) : "";
}

std::vector<std::string> texts_of(const json::object& object, std::string_view key) {
  std::vector<std::string> texts;
  for (const json::value& text : object.contains(key) ? object.at(key).as_array() : json::array{})
    texts.emplace_back(text.as_string());
  return texts;
}

std::string file_path(std::string_view path, const std::string& field) {
  std::string within = workspace_path(path, field);
  if (within.empty() || path.ends_with('/')) reject(field + ": must name a file");
  return within;
}

std::optional<std::chrono::milliseconds> time_at(const json::value& request, std::string_view pointer) {
  const uint64_t time = std::min<uint64_t>(number_at(request, pointer), Job::max_time.count());
  return time != 0 ? std::optional{std::chrono::milliseconds{time}} : std::nullopt;
}

winsize size_in(const json::value& terminal) {
  const auto size = [&](std::string_view pointer, uint16_t usual) {
    return number_at(terminal, pointer) != 0 ? static_cast<uint16_t>(number_at(terminal, pointer)) : usual;
  };
  return {size("/rows", 24), size("/columns", 80), 0, 0};
}

int parse_signal(const json::value& signal) {
  if (signal.is_number()) return signal.to_number<int>();
  const std::string name = upper(signal.as_string());
  for (int number = 1; number < NSIG; ++number) {
    const char* known = ::sigabbrev_np(number);
    if (known != nullptr && (name == known || name == std::string("SIG") + known)) return number;
  }
  reject("signal: there is none named " + quote(name));
}

Limits limits_of(const json::object& asked) {
  const auto whole = [&](std::string_view key) {
    return asked.contains(key) ? std::optional{asked.at(key).to_number<uint64_t>()} : std::nullopt;
  };
  Limits limits{whole("memoryBytes"), whole("pids"), std::nullopt, whole("diskBytes"), std::nullopt, std::nullopt};
  if (asked.contains("cpus")) limits.cpus = asked.at("cpus").to_number<double>();
  if (const auto time = whole("timeoutMs"))
    limits.time = std::chrono::milliseconds{std::min<uint64_t>(*time, Job::max_time.count())};
  return limits;
}

void read_capability(json::object& request, Job& job) {
  if (job.capability == Capability::exec_argv || job.is_service()) {
    job.arguments = texts_of(request, "argv");
    job.arguments.insert(job.arguments.begin(), workspace_path(text_of(request, "cwd"), "cwd"));
    job.input = text_of(request, "stdin");
  } else if (job.capability == Capability::browser_action) {
    size_t index = 0;
    for (const json::value& action : request.at("actions").as_array()) {
      if (action.as_object().contains("path"))
        file_path(action.at("path").as_string(), fmt::format("actions[{}].path", index));
      ++index;
    }
    job.input = json::serialize(request.at("actions"));
  } else {
    job.arguments = {file_path(text_of(request, "path"), "path")};
  }
  if (job.capability != Capability::artifact_write) return;
  std::optional<std::string> content = text_of(request, "content");
  if (text_of(request, "encoding") == "base64") content = from_base64(*content);
  if (!content) reject("content: is not base64, with padding and without line breaks");
  job.input = (content->empty() ? "" : shell::frame(*content)) + shell::frame("");
}

// What runs and sessions have in common.
void read_sandbox(const json::value& body, Job& job) {
  const json::object& request = body.as_object();
  job.workspace = text_of(request, "workspace");
  if (text_of(request, "network") == "proxy-only") job.network = NetworkMode::proxy_only;
  job.allow = texts_of(request, "allow");
  if (request.contains("limits")) job.limits = limits_of(request.at("limits").as_object());
  job.warnings = warnings_for(body);

  size_t command_bytes = join(job.arguments, " ").size();
  for (const char* source : {"env", "secrets"}) {
    for (const auto& variable : request.contains(source) ? request.at(source).as_object() : json::object{}) {
      job.environment[variable.key()] = variable.value().as_string();
      if (std::string_view{source} == "secrets") job.secret_names.emplace_back(variable.key());
      command_bytes += variable.key().size() + variable.value().as_string().size();
    }
  }
  if (command_bytes > max_command_bytes) reject("argv, env and secrets: are larger than 1 MiB together");
  for (const json::value& entry :
       request.contains("credentials") ? request.at("credentials").as_array() : json::array{}) {
    const json::object& given = entry.as_object();
    job.credentials.push_back(
        {text_of(given, "name"), std::string(trim(text_of(given, "value"))), texts_of(given, "hosts")});
  }
}

Job job_of(json::value& body) {
  json::object& request = body.as_object();
  Job job{text_of(request, "id"), request.contains("id"), parse_capability(text_of(request, "capability"))};
  if (!job.id_is_callers) job.id = random_id();
  job.session = text_of(request, "session");
  read_capability(request, job);
  read_sandbox(body, job);
  if (const json::value& terminal = value_at(body, "/terminal"); terminal == true || terminal.is_object())
    job.terminal = size_in(terminal);
  job.opens_input = value_at(body, "/openStdin") == true;
  if (request["detach"] == true && request["stream"] == true) reject("stream: cannot go with detach");
  if (request["detach"] == true) job.delivery = Job::Delivery::detached;
  if (request["stream"] == true) job.delivery = Job::Delivery::streamed_output;
  return job;
}

}  // namespace

std::string workspace_path(std::string_view path, const std::string& field) {
  if (is_within(path, "/workspace")) {
    path.remove_prefix(std::string_view{"/workspace"}.size());
  } else if (path.starts_with('/')) {
    reject(field + ": must lie within the workspace");
  }
  if (path.size() > max_path_bytes || path.find('\0') != std::string_view::npos)
    reject(field + ": is longer than 3072 bytes, or holds a NUL");
  std::vector<std::string> names;
  for (const std::string_view name : split(path, "/")) {
    if (name == ".." || name.size() > 255)
      reject(field + R"(: must not hold "..", or a name of more than 255 bytes)");
    if (name != ".") names.emplace_back(name);
  }
  return join(names, "/");
}

json::value parse_json(std::string_view body) {
  const std::string text =
      refusing_as(ErrorCode::bad_request, [&] { return decode_text(std::string(body), "the body"); });
  if (trim(text).empty()) return json::object{};
  json::parse_options options;
  options.max_depth = 8;
  json::parser parser{{}, options};
  boost::system::error_code error;
  const std::string_view before = std::string_view{text}.substr(0, parser.write(text, error));
  if (!error) return parser.release();
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
  reject(fmt::format("the body is not JSON, or is nested too deeply: {} at line {}, column {}", error.message(),
                     std::ranges::count(before, '\n') + 1, std::ranges::count_if(line, starts_character) + 1));
}

void require_schema(const json::value& request, const char* schema) {
  const std::string problem =
      schema_problem(openapi_document(), std::string("/components/schemas/") + schema, request);
  if (!problem.empty()) reject(problem);
}

Job read_run_request(json::value request) {
  require_schema(request, "RunRequest");
  return job_of(request);
}

Job parse_run_request(std::string_view body) { return read_run_request(parse_json(body)); }

StartSession read_session_request(json::value request) {
  require_schema(request, "SessionRequest");
  StartSession start{Job{random_id()}, time_at(request, "/idleTimeoutMs").value_or(default_idle_time)};
  read_sandbox(request, start.description);
  return start;
}

ChangeSession read_session_change(const std::string& id, const json::value& request) {
  require_schema(request, "SessionChange");
  ChangeSession change{
      .id = id, .idle_time = time_at(request, "/idleTimeoutMs"), .lifetime = time_at(request, "/limits/timeoutMs")};
  if (request.as_object().contains("allow")) change.allow = texts_of(request.as_object(), "allow");
  return change;
}

RunControl read_run_control(const json::value& message) {
  require_schema(message, "AttachMessage");
  if (message.at("event") == "signal") return SignalRun{parse_signal(message.at("signal"))};
  if (message.at("event") == "resize") return size_in(message);
  const std::optional<std::string> bytes = from_base64(text_at(message, "/dataBase64"));
  if (!bytes) reject("dataBase64: is not base64, with padding and without line breaks");
  return SendInput{bytes->empty() ? text_at(message, "/data") : *bytes, value_at(message, "/end") == true};
}

Query parse_query(std::string_view text) {
  Query query;
  std::string spaced{text};
  std::ranges::replace(spaced, '+', ' ');
  for (std::string_view value : split(spaced, "&")) {
    const std::string name = percent_decoded(take_until(value, '='));
    if (!query.emplace(name, percent_decoded(value)).second) reject(printable(name) + ": is given twice");
  }
  return query;
}

std::optional<uint64_t> number_in(const Query& query, const std::string& name, uint64_t least, uint64_t most) {
  if (!query.contains(name)) return std::nullopt;
  const std::optional<uint64_t> number = parse_number<uint64_t>(query.at(name));
  if (!number || number < least || number > most)
    reject(fmt::format("{}: must be a number from {} to {}", name, least, most));
  return number;
}

Job parse_service_request(std::string_view body) {
  json::value request = parse_json(body);
  require_schema(request, "ServiceRequest");
  request.as_object()["capability"] = "service";
  Job job = job_of(request);
  job.service.port = request.at("port").to_number<uint16_t>();
  const json::value* time = request.as_object().if_contains("readyTimeoutMs");
  if (time != nullptr)
    job.service.ready_time = std::min(std::chrono::milliseconds{time->to_number<int64_t>()}, Job::max_time);
  return job;
}

}  // namespace postern
