#include "runner/container/common/survey.hpp"

#include <array>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/sandbox/observe.hpp"
#include "runner/view/view.hpp"

namespace postern {
namespace {

constexpr std::array namespace_kinds{"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"};
constexpr std::array cgroup_files{"memory.max",
                                  "memory.swap.max",
                                  "pids.max",
                                  "cpu.max",
                                  "memory/memory.limit_in_bytes",
                                  "pids/pids.max",
                                  "cpu/cpu.cfs_quota_us",
                                  "cpu/cpu.cfs_period_us"};

constexpr const char* status_file = "/proc/self/status";
constexpr const char* devices_file = "/proc/net/dev";
constexpr const char* routes_file = "/proc/net/route";

init::Survey plan_survey(const std::vector<std::string>& writable) {
  init::Survey survey{{}, {status_file, devices_file, routes_file}, writable, {}};
  for (const std::string_view program : seccomp_programs()) survey.seccomp_programs.emplace_back(program);
  for (const std::string name : cgroup_files) survey.files.push_back("/sys/fs/cgroup/" + name);
  survey.folders.emplace_back("/");
  for (const std::string kind : namespace_kinds) survey.inodes.push_back("/proc/self/ns/" + kind);
  return survey;
}

std::optional<uint64_t> number_in(std::string_view text, size_t index = 0) {
  const std::vector<std::string_view> words = split(text, " \n");
  return index < words.size() ? parse_number<uint64_t>(words[index]) : std::nullopt;
}

CgroupEvidence cgroup_in(const init::Surveyed& found) {
  const auto read = [&](const std::string& name, size_t index = 0) {
    return number_in(found.files.at("/sys/fs/cgroup/" + name), index);
  };
  CgroupEvidence seen;
  const bool is_v2 = read("cpu.max", 1) || read("memory.max");
  seen.memory_max = read(is_v2 ? "memory.max" : "memory/memory.limit_in_bytes");
  seen.swap_max = read("memory.swap.max");
  seen.pids_max = read(is_v2 ? "pids.max" : "pids/pids.max");
  const auto quota = read(is_v2 ? "cpu.max" : "cpu/cpu.cfs_quota_us");
  const auto period = is_v2 ? read("cpu.max", 1) : read("cpu/cpu.cfs_period_us");
  if (quota && period) seen.cpus = static_cast<double>(*quota) / static_cast<double>(*period);
  if (is_v2 || seen.memory_max || seen.pids_max) seen.version = is_v2 ? 2 : 1;
  return seen;
}

// gVisor gives no size, or an endless one.
std::optional<DiskUse> disk_in(const init::FolderState& folder) {
  if (folder.bytes == 0 || folder.bytes >= uint64_t{1} << 60) return std::nullopt;
  return DiskUse{folder.bytes, folder.inodes, folder.bytes - folder.free_bytes, folder.inodes - folder.free_inodes};
}

}  // namespace

std::optional<uint64_t> oom_kills_in(std::string_view table) {
  const size_t at = table.find("oom_kill ");
  return at == std::string_view::npos ? std::nullopt : number_in(table.substr(at), 1);
}

std::string digest_of_image(std::string_view id) {
  const size_t at = id.rfind("sha256:");
  if (at == std::string_view::npos || id.size() != at + 7 + 64)
    throw Error("the engine gives no digest of an image, but " + quote(id));
  return std::string(id.substr(at + 7));
}

void require_hashes(const RunSpec& spec, const Evidence& evidence) {
  for (const auto& [name, hash] : spec.required_hashes) {
    if (const auto seen = evidence.hashes.find(name); seen != evidence.hashes.end() && seen->second != hash)
      throw Refusal(ErrorCode::no_go, "the sandbox's " + name + " is not the one that the gate has passed");
  }
}

WritableFolders survey_container(ContainerChannel& line, const std::vector<std::string>& writable,
                                 bool workspace_is_tmpfs, Evidence& evidence) {
  auto found = expect<init::Surveyed>(line.ask(plan_survey(writable)));
  const bool is_gvisor = found.is_gvisor;
  evidence.runtime = is_gvisor ? "runsc" : "runc";
  evidence.hashes["observedRuntime"] = sha256(evidence.container.value().engine + ' ' + evidence.runtime);
  evidence.has_gvisors_stack = is_gvisor ? std::nullopt : std::optional{false};
  ProcessEvidence& process = evidence.process;
  process = observe_from_within(found.files[status_file], found.files[devices_file], found.files[routes_file]);
  process.no_new_privileges = found.no_new_privileges;
  if (is_gvisor) {
    process.seccomp_filters = seccomp_programs().size();  // It installed them, or it would not have answered.
  } else {
    for (const std::string kind : namespace_kinds) process.namespaces[kind] = found.inodes["/proc/self/ns/" + kind];
    evidence.cgroup = cgroup_in(found);
  }
  evidence.quota.scratch = disk_in(found.folders["/tmp"]);
  if (workspace_is_tmpfs) evidence.quota.workspace = disk_in(found.folders[sandbox_workspace]);

  std::string missing = missing_confinement(process, seccomp_programs().size());
  if (!found.folders["/"].is_mounted_read_only && !is_gvisor) missing = "its root is not read-only";
  if (!missing.empty()) throw Error("the sandbox is not as it must be: " + missing);
  WritableFolders folders{std::move(found.writable_mounts), {}};
  for (const std::string& path : writable) {
    folders.sizes[path] = disk_in(found.folders[path]);
    if (found.folders[path].is_writable) continue;
    throw Refusal(ErrorCode::bad_request,
                  "the container's user, " + std::to_string(process.host_user) + ", cannot write to " +
                      quote(path) +
                      ", and is never root; give what is shared to one other user, or share it with --ro");
  }
  return folders;
}

}  // namespace postern
