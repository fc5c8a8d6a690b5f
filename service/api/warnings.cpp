#include "service/api/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

namespace json = boost::json;

using Warnings = std::vector<std::string>;

bool has_entries(const json::value& request, std::string_view pointer) {
  const json::value& value = value_at(request, pointer);
  return value.is_object() ? !value.get_object().empty() : !list_at(request, pointer).empty();
}

bool keeps_files(const json::value& request) {
  return !text_at(request, "/workspace").empty() || !text_at(request, "/session").empty();
}

void check_network(const json::value& request, Warnings& warnings) {
  const bool is_proxied = text_at(request, "/network") == "proxy-only";
  if (!is_proxied && has_entries(request, "/allow"))
    warnings.emplace_back(R"(allow: has no effect, since the network is off; add "network": "proxy-only")");
  const auto allows = [](const json::value& rule) {
    const std::string_view text = trim(rule.as_string());
    return !text.empty() && !text.starts_with('!') && !text.starts_with('#');
  };
  if (is_proxied && std::ranges::none_of(list_at(request, "/allow"), allows))
    warnings.emplace_back(R"(network: nothing can be reached, since "allow" has no rule that allows a host)");
}

void check_variables(const json::value& request, Warnings& warnings) {
  if (!has_entries(request, "/env") || !has_entries(request, "/secrets")) return;
  for (const auto& variable : request.at("env").as_object()) {
    if (request.at("secrets").as_object().contains(variable.key()))
      warnings.push_back(fmt::format(R"(env.{}: has no effect, since "secrets" has that name too)",
                                     printable(variable.key(), 100)));
  }
}

void check_artifact(const json::value& request, const std::string& capability, Warnings& warnings) {
  for (const std::string field : {"network", "allow", "env", "secrets", "credentials"}) {
    if (has_entries(request, '/' + field) || text_at(request, '/' + field) == "proxy-only")
      warnings.push_back(fmt::format("{}: has no effect on {}, which starts no program", field, capability));
  }
  if (capability == "artifact_write" && !keeps_files(request))
    warnings.emplace_back(R"(path: the file is thrown away, since the request names no "workspace")");
}

void check_actions(const json::value& request, Warnings& warnings) {
  size_t index = 0;
  for (const json::value& action : list_at(request, "/actions")) {
    const std::string type = text_at(action, "/type");
    if (type == "screenshot" && !keeps_files(request))
      warnings.push_back(fmt::format(
          R"(actions[{}]: the screenshot is thrown away, since the request names no "workspace")", index));
    if (type == "wait" && !action.as_object().contains("ms") && !action.as_object().contains("selector"))
      warnings.push_back(fmt::format(R"(actions[{}]: waits for nothing; give it "ms" or "selector")", index));
    ++index;
  }
}

}  // namespace

std::vector<std::string> warnings_for(const json::value& request) {
  Warnings warnings;
  if (const std::string capability = text_at(request, "/capability"); capability.starts_with("artifact_")) {
    check_artifact(request, capability, warnings);
    return warnings;
  }
  check_network(request, warnings);
  check_variables(request, warnings);
  check_actions(request, warnings);
  const uint64_t lifetime = number_at(request, "/limits/timeoutMs");
  if (lifetime != 0 && number_at(request, "/readyTimeoutMs") > lifetime)
    warnings.emplace_back("readyTimeoutMs: is longer than limits.timeoutMs, which ends the service first");
  return warnings;
}

}  // namespace postern
