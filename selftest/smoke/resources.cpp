#include <fmt/format.h>

#include "runner/view/view.hpp"
#include "selftest/probe/commands.hpp"
#include "selftest/smoke/groups.hpp"

namespace postern::smoke {
namespace {

using namespace std::chrono_literals;

const std::string full = "ENOSPC|EDQUOT";

RunSpec with_disk(uint64_t bytes) {
  return limited_to([&](Limits& limits) { limits.disk_bytes = bytes; });
}

std::string fork_bomb(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.pids = 16; })};
  const uint64_t made = probe::number(probe.ask("fork 64"));
  require(made < 16, fmt::format("{} processes were made under a limit of 16", made));
  probe.tell("exit 0");
  // gVisor counts its processes itself.
  require(probe.is_in_gvisor() || probe.wait().evidence.value().cgroup.forks_refused > 0U,
          "the cgroup refused no fork");
  Probe{trial}.expect("fork 64", "64");
  return fmt::format("{} of 64 forks under --pids 16; all without it", made);
}

std::string memory_hog(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.memory_bytes = 48 * mebibyte; })};
  probe.expect("hog 4", "done");
  probe.tell("hog 96");
  const RunResult result = probe.wait();
  require(result.outcome == Outcome::oom, fmt::format("the outcome is {}", token(result.outcome)));
  Probe{trial}.expect("hog 96", "done");
  return "96M under --memory 48M ends as oom; it fits without";
}

// The part of one processor that a spinning run gets, by the host's clock.
double share_taken(const Trial& trial, const RunSpec& spec) {
  const Deadline began = Clock::now();
  Probe probe{trial, spec};
  probe.ask("spin 300");
  probe.tell("exit 0");
  const std::optional<uint64_t> used = probe.wait().evidence.value().cgroup.cpu_microseconds;
  if (!used) throw Skip("this host does not account for processor time");
  return static_cast<double>(*used) / static_cast<double>((Clock::now() - began) / 1us);
}

std::string cpu_share(const Trial& trial) {
  const double held = share_taken(trial, limited_to([](Limits& limits) { limits.cpus = 0.2; }));
  const double free = share_taken(trial, {});
  std::string detail = fmt::format("it got {:.2f} of a processor under --cpus 0.2, and {:.2f} without", held, free);
  require(held < 0.25 && free > held, detail);
  return detail;
}

std::string endless_spin(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.time = 300ms; })};
  probe.tell("spin 120000");
  require(probe.wait().outcome == Outcome::timeout, "it did not end as a timeout");
  return "killed at the deadline";
}

std::string disk_fill(const Trial& trial) {
  Probe small{trial, with_disk(4 * mebibyte)};
  Probe large{trial, with_disk(64 * mebibyte)};
  for (const std::string folder : {sandbox_workspace, "/tmp", "/var/tmp", "/dev/shm", sandbox_home}) {
    small.expect("fill " + folder + "/big 8", full);
    large.expect("fill " + folder + "/big 8", "done");
  }
  small.expect("append /dev/null", "done");
  for (const std::string folder : {"/", "/dev/", "/run/", "/etc/"})
    small.expect("fill " + folder + "big 8", "EROFS");
  return "8M fits nowhere under --disk 4M, and in all five writable folders under 64M";
}

std::string inode_fill(const Trial& trial) {
  Probe small{trial, with_disk(4 * mebibyte)};
  Probe large{trial, with_disk(64 * mebibyte)};
  for (const std::string folder : {sandbox_workspace, "/tmp"}) {
    small.expect("litter " + folder + " 1200", full);
    large.expect("litter " + folder + " 1200", "done");
  }
  return "1200 empty files do not fit under --disk 4M, and do under 64M";
}

std::string project_quota(const Trial& trial) {
  Probe probe{trial, with_disk(4 * mebibyte)};
  const Evidence& evidence = probe.sandbox().evidence();
  if (!evidence.quota.project) throw Skip("this host gives workspaces no project quota");
  probe.expect("leave-project /workspace", probe.is_in_gvisor() ? "ENOTTY" : "EINVAL|EPERM");
  probe.expect("fill /workspace/small 1", "done");
  return fmt::format("project {}: {}", *evidence.quota.project, probe.expect("fill /workspace/big 8", full));
}

std::string disk_rate(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.io_bytes_per_second = mebibyte; })};
  if (!probe.sandbox().evidence().quota.project) throw Skip("the workspace is not on a disk");
  const auto time_to_write = [](Probe& writer) {
    writer.expect("fork 0", "0");
    const Deadline began = Clock::now();
    writer.expect("fill /workspace/slow 4", "done");
    return (Clock::now() - began) / 1ms;
  };
  const auto held = time_to_write(probe);
  Probe unlimited{trial};
  const auto free = time_to_write(unlimited);
  std::string detail = fmt::format("4M took {} ms under --io 1M, and {} ms without", held, free);
  require(held >= 2500 && free < held, detail);
  return detail;
}

std::string output_flood(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.time = 500ms; })};
  probe.tell("flood 1024");
  require(wait_readable(probe.output().get(), Clock::now() + Probe::answer_time),
          "the control failed: no output came");
  require(probe.wait().outcome == Outcome::timeout, "it did not end as a timeout");
  const size_t held = read_up_to(probe.output().get(), 16 * mebibyte).size();
  require(held <= mebibyte, fmt::format("{} bytes were held for a reader that did not read", held));
  return fmt::format("a gibibyte that nobody reads holds {} bytes, and the deadline still ends it", held);
}

}  // namespace

void check_deadline(const Trial& trial) {
  trial.check("H4", "a CPU spin ends at the deadline", [&] { return endless_spin(trial); });
}

void check_resources(const Trial& trial) {
  trial.check("H1", "a fork bomb is held", [&] { return fork_bomb(trial); });
  trial.check("H2", "a memory hog is killed", [&] { return memory_hog(trial); });
  trial.check("H3", "a CPU spin gets only its share", [&] { return cpu_share(trial); });
  check_deadline(trial);
  trial.check("H5", "every writable place is bounded", [&] { return disk_fill(trial); });
  trial.check("H6", "inodes are bounded", [&] { return inode_fill(trial); });
  trial.check("H7", "the workspace cannot leave its project quota", [&] { return project_quota(trial); });
  trial.check("H8", "disk I/O gets only its share", [&] { return disk_rate(trial); });
  trial.check("H9", "an output flood holds up only its writer", [&] { return output_flood(trial); });
}

}  // namespace postern::smoke
