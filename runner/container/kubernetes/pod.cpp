#include "runner/container/kubernetes/pod.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/container/common/engine_api.hpp"
#include "runner/container/kubernetes/yaml.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/inside/protocol/transfer.hpp"
#include "runner/programs/embedded.hpp"

namespace postern {
namespace {

namespace json = boost::json;

// Where the template has each container.
const std::string installer = "/spec/initContainers/0";
const std::string workload = "/spec/containers/0";
const std::string door = "/spec/containers/1";

void set(json::value& root, const std::string& pointer, json::value value) {
  json::value* here = &root;
  for (const std::string_view step : split(pointer, "/")) {
    if (!here->is_array() && !here->is_object()) here->emplace_object();
    here = here->is_array() ? &here->get_array().at(parse_number<size_t>(step).value_or(0))
                            : &here->get_object()[step];
  }
  *here = std::move(value);
}

// "500m", "1Gi", "2e9" or a bare number.
std::optional<double> quantity_of(const json::value& value) {
  static const std::map<std::string_view, double> units{
      {"", 1},     {"m", 1e-3},    {"k", 1e3},     {"M", 1e6},     {"G", 1e9},
      {"T", 1e12}, {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}};
  const std::string text = value.is_int64() ? std::to_string(value.get_int64()) : text_at(value, "");
  char* unit = nullptr;
  const double number = std::strtod(text.c_str(), &unit);
  if (!(number > 0 && number < 1e18) || !units.contains(unit)) return std::nullopt;
  return number * units.at(unit);
}

// A request above its limit is invalid, and one that is left out equals it.
void set_limit(json::value& pod, const std::string& container, const std::string& resource, double amount) {
  const json::string text{resource == "cpu" ? std::to_string(std::llround(amount * 1000)) + 'm'
                                            : std::to_string(std::llround(amount))};
  set(pod, container + "/resources/limits/" + resource, text);
  const std::string request = container + "/resources/requests/" + resource;
  if (quantity_of(value_at(pod, request)) > amount) set(pod, request, text);
}

std::optional<double> limit_of(const json::value& pod, const std::string& container, const std::string& resource) {
  return quantity_of(value_at(pod, container + "/resources/limits/" + resource));
}

// Only a volume in memory refuses the write that would overfill it.
void stamp_disk(json::value& pod, uint64_t bytes) {
  for (size_t i = 0; i < list_at(pod, "/spec/volumes").size(); ++i) {
    const std::string volume = fmt::format("/spec/volumes/{}", i);
    const std::string name = text_at(pod, volume + "/name");
    const auto writes_to_it = [&](const json::value& mount) {
      return text_at(mount, "/name") == name && value_at(mount, "/readOnly") != true;
    };
    if (std::ranges::none_of(list_at(pod, workload + "/volumeMounts"), writes_to_it)) continue;
    if (text_at(pod, volume + "/emptyDir/medium") != "Memory")
      throw Refusal(ErrorCode::limit_unavailable, "--disk cannot be enforced on the template's volume " +
                                                      quote(name) + "; make it an emptyDir in memory");
    set(pod, volume + "/emptyDir/sizeLimit", json::string(std::to_string(bytes)));
  }
}

// The first release's template has it only for the other two.
void mount_own_folder_in_door(json::value& pod) {
  const auto is_own_folder = [](const json::value& mount) {
    return text_at(mount, "/mountPath") == init::own_folder;
  };
  json::array mounts = list_at(pod, door + "/volumeMounts");
  if (std::ranges::any_of(mounts, is_own_folder)) return;
  std::ranges::copy_if(list_at(pod, installer + "/volumeMounts"), std::back_inserter(mounts), is_own_folder);
  set(pod, door + "/volumeMounts", mounts);
}

// gVisor's containerd shim puts a tmpfs without a size in the place of a mount at exactly this path. With a slash
// at its end, the volume stays.
void keep_shared_memory_volume(json::value& pod) {
  for (size_t i = 0; i < list_at(pod, workload + "/volumeMounts").size(); ++i) {
    const std::string path = fmt::format("{}/volumeMounts/{}/mountPath", workload, i);
    if (text_at(pod, path) == "/dev/shm") set(pod, path, "/dev/shm/");
  }
}

}  // namespace

json::value read_pod_template(const std::string& path) {
  const std::string name = path.empty() ? "run-pod.yaml" : path;
  json::value pod =
      parse_yaml(path.empty() ? std::string(pod_template_text()) : read_file(path, size_t{1} << 20), name);
  const bool has_parts = text_at(pod, installer + "/name") == "install" &&
                         text_at(pod, workload + "/name") == "workload" && text_at(pod, door + "/name") == "door" &&
                         deadline_of(pod).count() > 0;
  if (!has_parts)
    throw Error(name +
                " must be a Pod with activeDeadlineSeconds, the init container install, and the containers "
                "workload and door");
  if (const std::string flaw = find_unsafe_setting(pod); !flaw.empty()) throw Error(name + ": " + flaw);
  return pod;
}

std::chrono::seconds deadline_of(const json::value& pod_template) {
  return std::chrono::seconds{number_at(pod_template, "/spec/activeDeadlineSeconds")};
}

json::value stamp_pod(json::value pod, const std::string& name, const RunSpec& spec, const HostSettings& host) {
  const ClusterSettings& cluster = host.cluster;
  set(pod, "/metadata/name", json::string(name));
  set(pod, "/metadata/namespace", json::string(cluster.space));
  set(pod, "/metadata/annotations/postern-run", json::string(spec.id));
  set(pod, "/metadata/labels/postern-role", role_for(spec.sandbox.network));
  set(pod, "/spec/activeDeadlineSeconds",
      std::chrono::ceil<std::chrono::seconds>(spec.sandbox.limits.time.value() + cluster.start_time +
                                              2 * transfer::timeout)
          .count());
  set(pod, workload + "/image", json::string(host.image));
  set(pod, installer + "/args", json::array{"door", "install"});
  mount_own_folder_in_door(pod);
  for (const std::string& ours : {installer, door}) {
    if (!cluster.postern_image.empty()) set(pod, ours + "/image", json::string(cluster.postern_image));
  }
  const Limits& limits = spec.sandbox.limits;
  if (limits.memory_bytes) set_limit(pod, workload, "memory", static_cast<double>(*limits.memory_bytes));
  if (limits.cpus) set_limit(pod, workload, "cpu", *limits.cpus);
  if (limits.disk_bytes) stamp_disk(pod, *limits.disk_bytes);
  if (limits.disk_bytes) keep_shared_memory_volume(pod);
  return pod;
}

json::value with_limits_shared(json::value pod, const Limits& limits) {
  const auto share = [&](const std::string& resource, double whole, double unit) {
    const double ours =
        std::min(std::floor(whole / 4 / unit) * unit, limit_of(pod, door, resource).value_or(whole));
    for (const std::string& container : {installer, door}) set_limit(pod, container, resource, ours);
    set_limit(pod, workload, resource, whole - ours);
  };
  if (limits.memory_bytes) share("memory", static_cast<double>(*limits.memory_bytes), 4096);
  if (limits.cpus) share("cpu", *limits.cpus, 0.001);
  return pod;
}

std::string find_unsafe_setting(const json::value& pod) {
  for (const std::string sharing : {"hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace"}) {
    if (value_at(pod, "/spec/" + sharing) == true) return sharing + " is set";
  }
  if (value_at(pod, "/spec/automountServiceAccountToken") != false)
    return "automountServiceAccountToken is not false";
  if (text_at(pod, "/spec/restartPolicy") != "Never") return "restartPolicy is not Never";
  if (list_at(pod, "/spec/containers").size() != 2 || list_at(pod, "/spec/initContainers").size() != 1)
    return "it has containers beside Postern's, such as a mesh's sidecar, which would share the workload's network";
  for (const json::value& volume : list_at(pod, "/spec/volumes")) {
    for (const char* kind : {"/projected", "/secret", "/csi", "/hostPath"}) {
      if (!value_at(volume, kind).is_null())
        return "the volume " + quote(text_at(volume, "/name")) + " brings in a credential or a part of the node";
    }
  }
  const auto is_fetched = [](const json::value& variable) { return !value_at(variable, "/valueFrom").is_null(); };
  if (!list_at(pod, workload + "/envFrom").empty() ||
      std::ranges::any_of(list_at(pod, workload + "/env"), is_fetched))
    return "the workload has variables from elsewhere, which may be credentials; use --env or --secret";
  if (value_at(pod, workload + "/securityContext/readOnlyRootFilesystem") != true)
    return "the workload's root is not read-only";
  if (list_at(pod, workload + "/command") != json::array{init::program_path, "--pod"} ||
      !list_at(pod, workload + "/args").empty())
    return "the workload's command is not sandbox-init";
  // Each would run the image's code outside sandbox-init.
  for (const std::string hook : {"lifecycle", "startupProbe", "livenessProbe", "readinessProbe"}) {
    if (!value_at(pod, fmt::format("{}/{}", workload, hook)).is_null()) return "the workload has a " + hook;
  }
  return {};
}

Limits limits_of(const json::value& pod, bool is_gvisor) {
  const auto limit = [&](const std::string& resource) -> std::optional<double> {
    const std::optional<double> own = limit_of(pod, workload, resource);
    if (!is_gvisor) return own;
    const std::optional<double> doors = limit_of(pod, door, resource);
    const std::optional<double> installers = limit_of(pod, installer, resource);
    if (!own || !doors || !installers) return std::nullopt;
    return std::max(*own + *doors, *installers);
  };
  Limits limits;
  if (const auto bytes = limit("memory")) limits.memory_bytes = std::llround(*bytes);
  if (const auto cpus = limit("cpu")) limits.cpus = std::round(*cpus * 1000) / 1000;
  return limits;
}

std::string describe_pod_problem(const json::value& pod) {
  std::vector<std::string> words;
  const auto add = [&](const std::string& subject, const json::value& state) {
    const std::string reason = text_at(state, "/reason");
    if (!reason.empty() && reason != "Completed" && reason != "PodInitializing")
      words.emplace_back(trim(fmt::format("{}: {} {}", subject, reason, text_at(state, "/message"))));
  };
  add("the Pod", value_at(pod, "/status"));
  for (const json::value& condition : list_at(pod, "/status/conditions")) {
    if (text_at(condition, "/type") == "PodScheduled") add("the Pod", condition);
  }
  for (const char* group : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
    for (const json::value& status : list_at(pod, group)) {
      for (const char* state : {"/state/waiting", "/state/terminated"})
        add(text_at(status, "/name"), value_at(status, state));
    }
  }
  return words.empty()
             ? "its node gives no reason, as when it lacks the RuntimeClass's handler; see the namespace's events"
             : printable(join(words, "; "), 1000);
}

}  // namespace postern
