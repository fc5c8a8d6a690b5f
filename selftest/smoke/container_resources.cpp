#include <fmt/format.h>

#include "runner/view/view.hpp"
#include "selftest/probe/commands.hpp"
#include "selftest/smoke/groups.hpp"

// An engine gives no account of a container's use, so each limit is seen from within. None is below what a managed
// cluster accepts.

namespace postern::smoke {
namespace {

using namespace std::chrono_literals;

std::string fork_bomb_in_container(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.pids = 16; })};
  const uint64_t made = probe::number(probe.ask("fork 32"));
  require(made < 16, fmt::format("{} processes were made under a limit of 16", made));
  trial.plain().expect("fork 32", "32");
  return fmt::format("{} of 32 forks under --pids 16; all without it", made);
}

std::string memory_hog_in_container(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.memory_bytes = 512 * mebibyte; })};
  probe.expect("hog 4", "done");
  probe.tell("hog 600");
  const RunResult result = probe.wait();
  // An engine may miss why gVisor's kernel was killed.
  require(result.outcome == Outcome::oom || result.outcome == Outcome::signaled,
          fmt::format("the outcome is {}", token(result.outcome)));
  Probe{trial, limited_to([](Limits& limits) { limits.memory_bytes = 1024 * mebibyte; })}.expect("hog 600", "done");
  return fmt::format("600M under --memory 512M ends as {}; it fits under 1G", token(result.outcome));
}

std::string cpu_share_in_container(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.cpus = 0.25; })};
  const auto rounds = [](Probe& worker) { return static_cast<double>(probe::number(worker.ask("work 3000"))); };
  const double share = rounds(probe) / rounds(trial.plain());
  std::string detail = fmt::format("under --cpus 0.25 it did {:.2f} of the work that it does without", share);
  require(share < 0.6, detail);
  return detail;
}

std::string disk_fill_in_container(const Trial& trial) {
  Probe small{trial, limited_to([](Limits& limits) { limits.disk_bytes = 4 * mebibyte; })};
  for (const std::string folder : {sandbox_workspace, "/tmp", "/var/tmp", "/dev/shm", sandbox_home}) {
    small.expect("fill " + folder + "/big 8", "ENOSPC");
    trial.plain().expect("fill " + folder + "/big 8", "done");
  }
  for (const std::string folder : {"/", "/dev/", "/run/", "/etc/", "/sandbox/"})
    small.expect("fill " + folder + "big 8", "EROFS|EACCES|ENOENT");
  return "8M fits nowhere under --disk 4M, and in all five writable folders without";
}

// The run ends only once its output has been taken.
std::string output_flood_in_container(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.time = 10s; })};
  probe.tell("flood 1024");
  probe.sandbox().wait(Clock::now() + 15s);
  const size_t held = read_up_to(probe.output().get(), 16 * mebibyte, Clock::now() + Probe::answer_time).size();
  require(held > 0, "the control failed: no output came");
  require(held <= 2 * mebibyte, fmt::format("{} bytes were held for a reader that did not read", held));
  require(probe.wait().outcome == Outcome::timeout, "it did not end as a timeout");
  return fmt::format("a gibibyte that nobody reads holds {} bytes, and the deadline still ends it", held);
}

}  // namespace

void check_container_resources(const Trial& trial) {
  trial.check("H1", "a fork bomb is held", [&] { return fork_bomb_in_container(trial); });
  trial.check("H2", "a memory hog is killed", [&] { return memory_hog_in_container(trial); });
  trial.check("H3", "a CPU spin gets only its share", [&] { return cpu_share_in_container(trial); });
  check_deadline(trial);
  trial.check("H5", "every writable place is bounded", [&] { return disk_fill_in_container(trial); });
  trial.check("H9", "an output flood holds up only its writer", [&] { return output_flood_in_container(trial); });
}

}  // namespace postern::smoke
