#include "service/e2b/requests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "base/file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "deny/address.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "service/api/request.hpp"

namespace postern::e2b {
namespace {

namespace json = boost::json;

constexpr uint64_t default_timeout_seconds = 300;
constexpr size_t max_path_bytes = 4096;

bool is_given(const json::value& value) {
  return !value.is_null() && value != false && value != json::object{} && value != json::array{};
}

void copy_if_given(json::object& request, const char* key, const json::value& value) {
  if (is_given(value)) request[key] = value;
}

struct Rules {
  json::array allow;
  bool adds_ceiling = false;
};

// E2B's "everything" becomes all that the ceiling allows. As there, a name is for ports 80 and 443, and an address
// is for all. Unlike there, a deny beats an allow, unless it is the one for everything.
Rules read_rules(const json::value& network, bool asks_internet) {
  for (const std::string field : {"rules", "egressProxy", "dnsServers", "maskRequestHost"}) {
    if (is_given(value_at(network, '/' + field)))
      refuse_unsupported("network." + field, "use allowOut, which also takes Postern's own rules");
  }
  Rules rules{{}, asks_internet};
  for (const std::string field : {"denyOut", "allowOut"}) {
    const json::value& list = value_at(network, '/' + field);
    if (!list.is_null() && !(list.is_array() && std::ranges::all_of(list.get_array(), &json::value::is_string)))
      throw Refusal(ErrorCode::bad_request, "network." + field + ": must be a list of strings");
    for (const json::value& entry : list_at(list, "")) {
      const std::string text{trim(entry.get_string())};
      const std::optional<Address> address = parse_address(text.substr(0, text.find('/')));
      if (text == "0.0.0.0/0" || text == "::/0") {
        rules.adds_ceiling = field == "allowOut";
      } else if (field == "denyOut") {
        rules.allow.emplace_back('!' + text);
      } else if (address && text.find(':', text.find('/')) == std::string::npos) {
        rules.allow.emplace_back(
            (address->is_v4() || text.find('/') != std::string::npos ? text : '[' + text + ']') + ":*");
      } else {
        rules.allow.emplace_back(text);
      }
    }
  }
  return rules;
}

json::object limits_for(const json::value& body) {
  const json::value& seconds = value_at(body, "/timeout");
  if (!seconds.is_null() && !(seconds.is_int64() && seconds.get_int64() >= 0))
    throw Refusal(ErrorCode::bad_request, "timeout: must be a number of seconds");
  const uint64_t asked = seconds.is_null() ? default_timeout_seconds : number_at(seconds, "");
  return {{"timeoutMs", std::max<uint64_t>(std::min<uint64_t>(asked, UINT32_MAX) * 1000, 1)}};
}

}  // namespace

void refuse_unsupported(const std::string& what, std::string_view instead) {
  throw Refusal(ErrorCode::unsupported, fmt::format("Postern does not offer {}: {}", what, instead));
}

StartSession read_new_sandbox(const json::value& body, bool asks_internet_by_default) {
  if (!body.is_object()) throw Refusal(ErrorCode::bad_request, "the body: must be an object");
  if (const std::string name = text_at(body, "/templateID"); !name.empty() && name != "base")
    refuse_unsupported("templates or snapshots, such as " + quote(name), "the operator chooses what a sandbox has");
  for (const std::string field : {"mcp", "iam", "autoPause", "autoResume/enabled", "volumeMounts"}) {
    if (is_given(value_at(body, '/' + field))) refuse_unsupported(field, "leave it out");
  }
  const bool asks_internet = value_at(body, "/allow_internet_access") == true && !asks_internet_by_default;
  const Rules rules = read_rules(value_at(body, "/network"), asks_internet);
  json::object request{{"network", "proxy-only"}, {"allow", rules.allow}, {"limits", limits_for(body)}};
  copy_if_given(request, "env", value_at(body, "/envVars"));
  StartSession start = read_session_request(std::move(request));
  start.description.warnings.clear();
  if (const json::value& metadata = value_at(body, "/metadata"); metadata.is_object())
    start.description.label = json::serialize(metadata);
  start.idle_time.reset();
  start.adds_ceiling = rules.adds_ceiling;
  start.has_home_link = true;
  return start;
}

ChangeSession read_network_update(const std::string& sandbox, const json::value& body) {
  const Rules rules = read_rules(body, value_at(body, "/allow_internet_access") == true);
  ChangeSession change = read_session_change(sandbox, json::object{{"allow", rules.allow}});
  change.adds_ceiling = rules.adds_ceiling;
  return change;
}

ChangeSession read_timeout(const std::string& sandbox, const json::value& body) {
  if (value_at(body, "/timeout").is_null()) return {sandbox};
  return read_session_change(sandbox, json::object{{"limits", limits_for(body)}});
}

winsize read_terminal_size(const json::value& message) {
  const auto size = [&](std::string_view pointer) {
    return static_cast<uint16_t>(std::clamp<uint64_t>(number_at(message, pointer), 1, UINT16_MAX));
  };
  return {size("/pty/size/rows"), size("/pty/size/cols"), 0, 0};
}

Job read_new_process(const std::string& sandbox, const json::value& message) {
  const json::value& config = value_at(message, "/process");
  json::array argv = list_at(config, "/args");
  argv.insert(argv.begin(),
              json::value(fmt::format("{}/{}", shell::programs_folder, name_of(text_at(config, "/cmd")))));
  json::object request{{"capability", "exec_argv"}, {"session", sandbox}, {"argv", std::move(argv)}};
  copy_if_given(request, "env", value_at(config, "/envs"));
  Job job = read_run_request(std::move(request));
  job.arguments.at(0) = text_at(config, "/cwd");
  job.delivery = Job::Delivery::followed;
  job.leaves_descendants = true;
  job.opens_input = value_at(message, "/stdin") != false;
  if (!value_at(message, "/pty").is_null()) job.terminal = read_terminal_size(message);
  job.label = json::serialize(json::object{{"config", config}, {"isTerminal", job.terminal.has_value()}});
  if (job.label.size() > Job::max_label_bytes / 2)
    job.label = json::serialize(json::object{{"config", {{"cmd", job.arguments.at(1).substr(0, 256)}}},
                                             {"isTerminal", job.terminal.has_value()}});
  return job;
}

Job file_job(const std::string& sandbox, std::vector<std::string> arguments) {
  for (const std::string& argument : arguments) {
    if (argument.size() > max_path_bytes || argument.find('\0') != std::string::npos)
      throw Refusal(ErrorCode::bad_request, "path: is longer than 4096 bytes, or holds a NUL");
  }
  Job job{random_id(), false, Capability::file, std::move(arguments)};
  job.session = sandbox;
  job.delivery = job.arguments.at(0) == "write" ? Job::Delivery::streamed_input : Job::Delivery::streamed_output;
  return job;
}

}  // namespace postern::e2b
