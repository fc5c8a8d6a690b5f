#include "runner/limits/cgroup.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t cpu_period = 100'000;  // Microseconds.
constexpr size_t max_setting_bytes = size_t{1} << 20;

[[noreturn]] void refuse(std::string_view flag, std::string_view cause) {
  throw Refusal(ErrorCode::limit_unavailable,
                fmt::format("{} cannot be enforced: {}; `postern doctor` gives the fix", flag, cause));
}

bool machine_has_swap() {
  return exists("/proc/swaps") && split(read_file("/proc/swaps", max_setting_bytes), "\n").size() > 1;
}

}  // namespace

Cgroup::Folder::~Folder() { remove_cgroup(claimed.path, 5s); }

Cgroup::Cgroup(CgroupParent home, const Limits& limits) : home_(std::move(home)) {
  const auto require = [&](bool asked, const char* flag, const std::string& controller) {
    if (!asked || home_.has(controller)) return;
    refuse(flag, home_.problem.empty() ? "the " + controller + " controller is not delegated" : home_.problem);
  };
  require(limits.memory_bytes.has_value(), "--memory", "memory");
  require(limits.pids.has_value(), "--pids", "pids");
  require(limits.cpus.has_value(), "--cpus", "cpu");
  require(limits.io_bytes_per_second.has_value(), "--io", "io");  // Version 1 cannot hold back buffered writes.

  try {
    for (const auto& [controller, parent] : home_.folders) {
      if (!folders_.contains(parent)) folders_[parent].claimed = claim_folder(parent, run_prefix, 0755);
    }
    if (home_.has("memory")) limit_memory(limits.memory_or_default());
    if (home_.has("pids"))
      write_setting(path_of("pids.max"), std::to_string(limits.pids.value_or(Limits::default_pids)));
    if (limits.cpus) limit_cpu(*limits.cpus);
    if (limits.io_bytes_per_second) limit_io(*limits.io_bytes_per_second);
  } catch (const Error& error) {
    refuse("a limit", error.what());
  }
  verify(limits);
}

void Cgroup::limit_memory(uint64_t bytes) {
  const bool v2 = home_.version == 2;
  write_setting(path_of(v2 ? "memory.max" : "memory.limit_in_bytes"), std::to_string(bytes));
  const std::string swap = path_of(v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes");
  if (exists(swap)) {
    write_setting(swap, v2 ? "0" : std::to_string(bytes));
  } else if (machine_has_swap()) {
    swap_problem_ = "this host has swap, but does not account for it (boot with swapaccount=1)";
  }
}

void Cgroup::limit_cpu(double cpus) const {
  const int64_t quota = std::llround(cpus * cpu_period);
  if (home_.version == 2) return write_setting(path_of("cpu.max"), fmt::format("{} {}", quota, cpu_period));
  write_setting(path_of("cpu.cfs_period_us"), std::to_string(cpu_period));
  write_setting(path_of("cpu.cfs_quota_us"), std::to_string(quota));
}

// On every disk, since a folder's filesystem does not always tell which ones lie beneath it.
void Cgroup::limit_io(uint64_t bytes_per_second) const {
  for (const std::string& disk : list_folder("/sys/block")) {
    const std::string number_file = "/sys/block/" + disk + "/dev";
    if (!exists(number_file)) continue;  // A hidden path of a multipath disk.
    write_setting(
        path_of("io.max"),
        fmt::format("{0} rbps={1} wbps={1}", trim(read_file(number_file, max_setting_bytes)), bytes_per_second));
  }
}

void Cgroup::verify(const Limits& limits) const {
  if (!limits.memory_bytes && !limits.pids && !limits.io_bytes_per_second && !limits.cpus) return;
  const CgroupEvidence seen = observe();
  const auto within = [](const auto& asked, const auto& found) { return !asked || (found && *found <= *asked); };
  constexpr std::string_view cause = "the kernel did not take it";
  if (limits.memory_bytes && !swap_problem_.empty()) refuse("--memory", swap_problem_);
  if (!within(limits.memory_bytes, seen.memory_max)) refuse("--memory", cause);
  if (!within(limits.pids, seen.pids_max)) refuse("--pids", cause);
  if (!within(limits.io_bytes_per_second, seen.io_max)) refuse("--io", cause);
  if (limits.cpus && (!seen.cpus || *seen.cpus > *limits.cpus + 1.0 / cpu_period)) refuse("--cpus", cause);
}

void Cgroup::join() const {
  // Moving one thread through "tasks" spares version 1 a machine-wide lock.
  for (const auto& entry : folders_)
    write_setting(entry.second.claimed.path + (home_.version == 2 ? "/cgroup.procs" : "/tasks"), "0");
}

bool Cgroup::contains(pid_t pid) const {
  const std::string memberships = read_file(fmt::format("/proc/{}/cgroup", pid), max_setting_bytes);
  return std::ranges::all_of(folders_, [&](const auto& entry) {
    return memberships.find('/' + name_of(entry.second.claimed.path) + '\n') != std::string::npos;
  });
}

void Cgroup::kill() const {
  for (const auto& entry : folders_) {
    const std::string file = entry.second.claimed.path + "/cgroup.kill";
    if (exists(file)) write_setting(file, "1");
  }
}

const ClaimedFolder* Cgroup::folder_of(const std::string& file) const {
  const auto parent = home_.folders.find(file.substr(0, file.find('.')));
  return parent == home_.folders.end() ? nullptr : &folders_.at(parent->second).claimed;
}

std::string Cgroup::path_of(const std::string& file) const {
  const ClaimedFolder* folder = folder_of(file);
  return folder == nullptr ? "" : folder->path + '/' + file;
}

// The file's first word, or the word after `key`. Nothing if that is missing or means "no limit".
std::optional<uint64_t> Cgroup::read(const std::string& file, std::string_view key) const {
  const ClaimedFolder* folder = folder_of(file);
  if (folder == nullptr) return std::nullopt;
  // Each run reads ten of these, so it takes one read and no walk of the path. What we look for is near the start.
  const Fd opened{::openat(folder->lock.get(), file.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!opened && errno == ENOENT) return std::nullopt;
  std::string text;
  if (!opened || (!read_some(opened.get(), text) && errno != 0)) throw_errno("read", file);
  const std::vector<std::string_view> words = split(text, " =\n");
  auto word = key.empty() ? words.begin() : std::ranges::find(words, key);
  if (!key.empty() && word != words.end()) ++word;
  return word == words.end() ? std::nullopt : parse_number<uint64_t>(*word);
}

CgroupEvidence Cgroup::observe() const {
  CgroupEvidence seen;
  seen.version = home_.version;
  seen.pids_max = read("pids.max");
  seen.pids_peak = read("pids.peak");
  seen.forks_refused = read("pids.events", "max");
  if (const auto quota = read(home_.version == 2 ? "cpu.max" : "cpu.cfs_quota_us"))
    seen.cpus = static_cast<double>(*quota) / cpu_period;
  if (home_.version == 2) {
    seen.memory_max = read("memory.max");
    seen.swap_max = read("memory.swap.max");
    seen.memory_peak = read("memory.peak");
    seen.oom_kills = read("memory.events", "oom_kill");
    seen.cpu_microseconds = read("cpu.stat", "usage_usec");
    seen.io_max = read("io.max", "wbps");
  } else {
    seen.memory_max = read("memory.limit_in_bytes");
    if (const auto both = read("memory.memsw.limit_in_bytes"); both && seen.memory_max)
      seen.swap_max = *both - *seen.memory_max;
    seen.memory_peak = read("memory.max_usage_in_bytes");
    seen.oom_kills = read("memory.oom_control", "oom_kill");
    if (const auto nanoseconds = read("cpuacct.usage")) seen.cpu_microseconds = *nanoseconds / 1000;
  }
  return seen;
}

}  // namespace postern
