#include "runner/container/kubernetes/pod_limits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "runner/container/kubernetes/pod.hpp"

namespace postern {
namespace {

namespace json = boost::json;

constexpr uint64_t largest_page_bytes = 65536;

// A runtime may mount a folder of the node, which no limit covers, wherever the image names a VOLUME.
void note_image_volumes(const std::vector<std::string>& writable, const json::value& pod, const Limits& asked,
                        Evidence& evidence) {
  for (const std::string& path : writable) {
    const auto is_here = [&](const json::value& mount) { return text_at(mount, "/mountPath") == path; };
    if (is_within(path, "/dev") || std::ranges::any_of(list_at(pod, "/spec/containers/0/volumeMounts"), is_here))
      continue;
    const std::string problem = "nothing bounds " + printable(path) +
                                "; take that VOLUME out of the image, or have the node ignore such volumes";
    if (asked.disk_bytes) throw Refusal(ErrorCode::limit_unavailable, problem);
    evidence.degraded_reasons.push_back("no_project_quota: " + problem);
  }
}

// gVisor's containerd shim may put a tmpfs without a size in a volume's place.
void require_disk_limit(const std::map<std::string, std::optional<DiskUse>>& sizes, uint64_t bytes) {
  for (const auto& [path, size] : sizes) {
    if (size && size->bytes_max < bytes + largest_page_bytes) continue;
    throw Refusal(ErrorCode::limit_unavailable,
                  "the node's runtime does not hold " + path + " to --disk; only --memory bounds it there");
  }
}

// GKE Autopilot raises what is below its minimums.
void refuse_raised(const Limits& asked, const Limits& kept) {
  const auto refuse = [](const std::string& flag, const std::string& raised) {
    throw Refusal(
        ErrorCode::limit_unavailable,
        fmt::format("the cluster has raised the Pod's {0} to {1}; ask for at least that, or leave {0} out", flag,
                    raised));
  };
  if (asked.memory_bytes && kept.memory_bytes.value_or(UINT64_MAX) > *asked.memory_bytes)
    refuse("--memory", kept.memory_bytes ? fmt::format("{}M", ((*kept.memory_bytes - 1) >> 20) + 1) : "no limit");
  if (asked.cpus && kept.cpus.value_or(Limits::max_cpus) > *asked.cpus + 0.001)
    refuse("--cpus", kept.cpus ? fmt::format("{}", *kept.cpus) : "no limit");
}

}  // namespace

void hold_pod_to_limits(const json::value& pod, const WritableFolders& writable, const Limits& asked,
                        Evidence& evidence) {
  const bool is_gvisor = evidence.runtime == "runsc";
  note_image_volumes(writable.mounts, pod, asked, evidence);
  if (asked.disk_bytes) require_disk_limit(writable.sizes, *asked.disk_bytes);
  if (asked.pids && !is_gvisor)
    throw Refusal(ErrorCode::limit_unavailable,
                  "--pids needs gVisor; any other Pod's processes are limited by its kubelet's podPidsLimit");
  const Limits& kept = evidence.container.value().limits = limits_of(pod, is_gvisor);
  refuse_raised(asked, kept);
  if (!kept.memory_bytes || !kept.cpus)
    evidence.degraded_reasons.emplace_back("no_resource_limits: the Pod lacks a limit of memory or CPU");
  if (evidence.cgroup.version != 0 && !evidence.cgroup.memory_max)
    throw Error("the node does not enforce the Pod's memory limit");
}

}  // namespace postern
