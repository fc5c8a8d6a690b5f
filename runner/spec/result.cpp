#include "runner/spec/result.hpp"

#include <fmt/format.h>

#include <array>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.hpp"

namespace postern {
namespace {

namespace json = boost::json;

template <typename Value>
json::value or_null(const std::optional<Value>& value) {
  return value ? json::value(*value) : json::value();
}

template <typename Value>
json::object object_of(const std::map<std::string, Value>& map) {
  json::object object;
  for (const auto& [key, value] : map) object[key] = value;
  return object;
}

json::array array_of(const std::vector<std::string>& texts) {
  json::array array;
  for (const std::string& text : texts) array.emplace_back(printable(text, 4096));
  return array;
}

json::value destinations(const std::optional<Traffic>& traffic, bool refused) {
  if (!traffic) return nullptr;
  // Entries that differ only in their rule become one, since a rule may hold a path.
  json::array list;
  std::map<std::tuple<std::string, Reason, bool>, size_t> positions;
  for (const Traffic::Destination& entry : traffic->destinations) {
    if (is_refusal(entry.reason) != refused) continue;
    const auto [known, is_new] =
        positions.try_emplace({entry.target.text(), entry.reason, entry.was_inspected}, list.size());
    if (is_new) {
      list.push_back(json::object{{"host", entry.target.host.text()},
                                  {"port", entry.target.port},
                                  {"reason", token(entry.reason)},
                                  {"requests", uint64_t{0}}});
    }
    json::object& merged = list[known->second].as_object();
    merged["requests"].as_uint64() += entry.requests;
    if (entry.was_inspected) merged["inspected"] = true;
  }
  return list;
}

json::object describe(const NetworkEvidence& network, const ProcessEvidence& process,
                      std::optional<bool> has_gvisors_stack) {
  const char* stack = has_gvisors_stack == true ? "gvisor" : "kernel";
  json::array routes;
  for (const Cidr& range : process.routes)
    routes.emplace_back(fmt::format("{}/{}", range.first().text(), range.bits()));
  json::array host_ports;
  for (const auto& [inside, host] : network.host_ports)
    host_ports.push_back(json::object{{"inside", inside}, {"host", host}});
  json::array credentials;
  for (const auto& [name, hosts] : network.credentials)
    credentials.push_back(json::object{{"name", printable(name)}, {"hosts", array_of(hosts)}});
  const std::string& lack = network.why_not_transparent;
  return {{"mode", network.mode == NetworkMode::off ? "off" : "proxy-only"},
          {"proxy", network.proxy ? json::value(network.proxy->text()) : json::value()},
          {"stack", has_gvisors_stack ? json::value(stack) : json::value()},
          {"interfaces", array_of(process.interfaces)},
          {"defaultRoute", process.default_route},
          {"routes", std::move(routes)},
          {"transparent", network.synthetic_range.has_value()},
          {"transparentUnavailable", lack.empty() ? json::value() : json::value(lack)},
          {"hostPorts", std::move(host_ports)},
          {"learning", network.learning},
          {"inspectable", array_of(network.inspectable.hosts())},
          {"credentials", std::move(credentials)},
          {"allowed", destinations(network.traffic, false)},
          {"refused", destinations(network.traffic, true)},
          {"requestsLeftOut", network.traffic ? json::value(network.traffic->left_out) : json::value()}};
}

json::object describe(const LandlockEvidence& landlock) {
  if (landlock.abi == 0) return {{"available", false}, {"reason", "kernel_unsupported"}};
  return {{"available", true},
          {"enabled", true},
          {"rulesetApplied", landlock.applied},
          {"abi", landlock.abi},
          {"handledAccess", fmt::format("{:#x}", landlock.handled_access)},
          {"scopes", fmt::format("{:#x}", landlock.scopes)}};
}

json::object describe(const CgroupEvidence& cgroup) {
  if (cgroup.version == 0) return {{"enabled", false}};
  return {{"enabled", true},
          {"version", cgroup.version},
          {"memoryMaxBytes", or_null(cgroup.memory_max)},
          {"swapMaxBytes", or_null(cgroup.swap_max)},
          {"pidsMax", or_null(cgroup.pids_max)},
          {"cpus", or_null(cgroup.cpus)},
          {"ioMaxBytesPerSecond", or_null(cgroup.io_max)},
          {"memoryPeakBytes", or_null(cgroup.memory_peak)},
          {"pidsPeak", or_null(cgroup.pids_peak)},
          {"cpuMicroseconds", or_null(cgroup.cpu_microseconds)},
          {"oomKills", or_null(cgroup.oom_kills)},
          {"forksRefused", or_null(cgroup.forks_refused)}};
}

json::value describe(const std::optional<DiskUse>& disk) {
  if (!disk) return nullptr;
  return json::object{{"maxBytes", disk->bytes_max},
                      {"maxInodes", disk->inodes_max},
                      {"usedBytes", disk->bytes_used},
                      {"usedInodes", disk->inodes_used}};
}

json::object describe(const QuotaEvidence& quota) {
  const char* without_project = quota.workspace ? "tmpfs" : "none";
  return {{"kind", quota.project ? "project" : without_project},
          {"projectId", or_null(quota.project)},
          {"workspace", describe(quota.workspace)},
          {"scratch", describe(quota.scratch)}};
}

json::object describe(const ContainerEvidence& container) {
  const Limits& limits = container.limits;
  return {{"name", container.name},
          {"image", printable(container.image, 4096)},
          {"imageId", printable(container.image_id, 4096)},
          {"node", container.node.empty() ? json::value() : json::value(printable(container.node))},
          {"limits", json::object{{"memoryBytes", or_null(limits.memory_bytes)},
                                  {"pids", or_null(limits.pids)},
                                  {"cpus", or_null(limits.cpus)}}},
          {"blocked", array_of(container.blocked)}};
}

json::object describe(const Evidence& evidence) {
  const ProcessEvidence& process = evidence.process;
  json::object object{
      {"backend", evidence.container ? evidence.container->engine : "linux-" + evidence.runtime + "-supervisor"},
      {"runtime", evidence.runtime},
      {"profile", token(evidence.profile)},
      {"degraded", !evidence.degraded_reasons.empty()},
      {"degradedReasons", array_of(evidence.degraded_reasons)},
      {"network", describe(evidence.network, process, evidence.has_gvisors_stack)},
      {"namespaces", object_of(process.namespaces)},
      {"hostUserId", process.host_user},
      {"maxProcesses", evidence.max_processes},
      {"capabilities", object_of(process.capabilities)},
      {"seccomp", json::object{{"mode", process.seccomp_mode},
                               {"filters", process.seccomp_filters},
                               {"noNewPrivileges", process.no_new_privileges}}},
      {"landlock", describe(evidence.landlock)},
      {"cgroup", describe(evidence.cgroup)},
      {"quota", describe(evidence.quota)},
      {"hashes", object_of(evidence.hashes)}};
  json::object& helpers = object["helpers"].emplace_object();
  for (const auto& [name, seen] : evidence.helpers)
    helpers[name] =
        json::object{{"seccomp", seen.without_seccomp.empty()}, {"landlock", seen.without_landlock.empty()}};
  if (evidence.container) object["container"] = describe(*evidence.container);
  return object;
}

}  // namespace

std::string_view token(Outcome outcome) {
  constexpr std::array<std::string_view, 6> tokens{"exited", "signaled",  "timeout",
                                                   "oom",    "cancelled", "failed_to_start"};
  return tokens.at(static_cast<size_t>(outcome));
}

std::string to_json(const Evidence& evidence) { return json::serialize(describe(evidence)); }

std::string to_json(const RunResult& result) {
  json::object object{{"runId", result.run_id},
                      {"outcome", token(result.outcome)},
                      {"exitCode", result.exit_code},
                      {"signal", or_null(result.signal)},
                      {"durationMs", result.duration.count()}};
  if (result.error)
    object["error"] =
        json::object{{"code", token(result.error->code)}, {"message", printable(result.error->message, 4096)}};
  if (!result.notes.empty()) object["notes"] = json::array(result.notes.begin(), result.notes.end());
  if (result.evidence) object["evidence"] = describe(*result.evidence);
  return json::serialize(object) + '\n';
}

}  // namespace postern
