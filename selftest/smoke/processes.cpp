#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>

#include "base/text.hpp"
#include "selftest/probe/commands.hpp"
#include "selftest/smoke/groups.hpp"

namespace postern::smoke {
namespace {

std::string callers_things(const Trial& trial) {
  const std::string canary = "canary-" + random_id();
  checked(::setenv("POSTERN_CANARY", canary.c_str(), 1), "plant a variable");
  const Fd inheritable{
      checked(::open("/dev/null", O_RDONLY), "plant a descriptor")};  // NOLINT(*-cloexec-*): the point.
  Probe probe{trial};
  probe.expect("search " + canary, "absent");
  probe.expect("descriptors", "0 1 2");
  RunSpec named;
  named.process.environment["POSTERN_CANARY"] = canary;
  Probe{trial, named}.expect("search " + canary, "found");
  return "a planted variable and descriptor stay outside; the variable enters when it is named";
}

std::string surviving_daemon(const Trial& trial) {
  Probe probe{trial};
  probe.expect("listen 127.0.0.1:8000", "listening");
  probe.expect("daemon", "started");
  const Fd connection = probe.sandbox().connect(8000);
  probe.tell("exit 0");
  require(probe.wait().exit_code == 0, "the run did not exit");
  // The daemon held both the listener and the output.
  for (const Fd* held : {&connection, &probe.output()}) {
    std::string bytes;
    require(!read_some(held->get(), bytes, Clock::now() + std::chrono::seconds{5}) && errno != ETIMEDOUT,
            "the daemon is still alive");
  }
  return "it was gone when the run ended";
}

std::string system_calls(const Trial& trial) {
  Probe& probe = trial.plain();
  std::vector<std::string> unproven;
  const auto calls = probe::forbidden_calls();
  for (const auto& [name, refusal] : calls) {
    probe.expect("call " + name, refusal);
    if (trial.outside("call " + name) != "not refused") unproven.push_back(name);
  }
  probe.expect("unlisted clone3", "ENOSYS");
  if (trial.outside("unlisted clone3") == "ENOSYS") unproven.emplace_back("clone3");
  if (!unproven.empty())
    throw Skip("all are refused, but these are refused outside a sandbox too: " + join(unproven, ", "));
  return fmt::format("seccomp refuses all {} inside, and none outside", calls.size() + 1);
}

std::string foreign_calls(const Trial& trial) {
  if (trial.outside("foreign x32") == "no such architecture")
    throw Skip("the probe knows foreign calls only on x86-64");
  Probe& probe = trial.plain();
  trial.control("foreign x32", "ENOSYS|done");
  probe.expect("foreign x32", "killed");
  if (probe.is_in_gvisor()) return "an x32 call kills the process, and gVisor has no i386 calls";
  probe.expect("foreign i386", trial.outside("foreign i386") == "crashed" ? "crashed" : "killed");
  return "x32 and i386 calls kill the process";
}

std::string routes_and_rules(const Trial& trial) {
  Probe& probe = trial.plain();
  probe.expect("netlink routes", "opened");
  probe.expect("add-route " + probe.sandbox().evidence().network.proxy.value().address.text(),
               probe.is_in_gvisor() ? "EPERM|EACCES|EOPNOTSUPP" : "EPERM");
  trial.control("netlink firewall", "opened");
  probe.expect("netlink firewall", "EPROTONOSUPPORT");
  probe.expect("append /proc/sys/net/ipv6/conf/all/disable_ipv6", "EACCES|EROFS|EPERM|ENOENT");
  if (trial.sealed != nullptr) probe.expect("dial " + testnet::at(testnet::origin, 80).text(), no_route);
  return "routes can be read but not changed, and the firewall cannot be opened";
}

std::string forged_evidence(const Trial& trial) {
  Probe probe{trial};
  probe.expect("forge", "EPERM");
  probe.expect("read /proc/1/mem", "EACCES");
  probe.expect("read /proc/1/fd/3", probe.is_in_gvisor() ? "ENXIO|ENODEV" : "EACCES");
  if (!probe.is_in_gvisor()) probe.expect("signal-init", "sent");
  probe.tell("exit 7");
  const RunResult result = probe.wait();
  require(result.outcome == Outcome::exited && result.exit_code == 7,
          fmt::format("the result is {} {}", token(result.outcome), result.exit_code));
  if (!probe.is_in_gvisor()) return "init cannot be traced, signalled or spoken for; the true status was reported";

  Probe killer{trial};  // gVisor does not shield its process 1 from signals.
  killer.tell("signal-init");
  require(killer.wait().outcome == Outcome::signaled, "a run that killed its init did not end as signaled");
  return "init cannot be traced or spoken for, and killing it ends the run as signaled";
}

std::string signalling_others(const Trial& trial) {
  Probe& victim = trial.plain();
  Probe attacker{trial};
  victim.expect("unix listen @meeting-place", "listening");
  victim.expect("append /tmp/note", "done");
  attacker.expect("kill-all", "killed its own child");
  attacker.expect("unix connect @meeting-place", "ECONNREFUSED");
  attacker.expect("read /tmp/note", "ENOENT");
  victim.expect("unix connect @meeting-place", "connected");
  return "kill -9 -1 took only its own child; the other's sockets and files are out of sight";
}

}  // namespace

void check_processes(const Trial& trial) {
  trial.check("H17", "nothing of the caller gets in", [&] { return callers_things(trial); });
  trial.check("H18", "a daemon does not outlive the run", [&] { return surviving_daemon(trial); });
  trial.check("H19", "each forbidden system call is refused", [&] { return system_calls(trial); });
  trial.check("H20", "calls of a foreign architecture are fatal", [&] { return foreign_calls(trial); });
  trial.check("H21", "routes and rules cannot be changed", [&] { return routes_and_rules(trial); });
  trial.check("H22", "a workload cannot forge its own evidence", [&] { return forged_evidence(trial); });
  trial.check("H23", "another sandbox cannot be signalled or reached", [&] { return signalling_others(trial); });
}

}  // namespace postern::smoke
