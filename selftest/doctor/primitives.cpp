#include "selftest/doctor/primitives.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "runner/inside/protocol/init.hpp"
#include "selftest/doctor/containers.hpp"
#include "selftest/smoke/harness.hpp"
#include "service/supervisor/capture.hpp"
#include "service/supervisor/plan.hpp"

namespace postern {
namespace {

using namespace smoke;

void require_not_degraded_by(const Evidence& evidence, std::string_view kind) {
  for (const std::string& reason : evidence.degraded_reasons) require(!reason.starts_with(kind), reason);
}

std::string try_bubblewrap(const Trial& trial) {
  Probe probe{trial};
  probe.expect("read /etc/hostname", "sandbox");
  return "it starts a sandbox; SHA-256 " + probe.sandbox().evidence().hashes.at("bubblewrap");
}

std::string try_gvisor(const Trial& trial) {
  Probe probe{trial};
  require_not_degraded_by(probe.sandbox().evidence(), "no_gvisor");
  require_not_degraded_by(probe.sandbox().evidence(), "kernel_network_stack");
  probe.expect("read /etc/hostname", "sandbox");
  return "gVisor starts, with its own network stack; SHA-256 " + probe.sandbox().evidence().hashes.at("runsc");
}

std::string try_namespaces(const Trial& trial) {
  Probe probe{trial};
  const std::string dial = "dial " + testnet::at(testnet::origin, 80).text();
  trial.control(dial, "200");
  probe.expect(dial, no_route);
  return fmt::format("{} of its own, no capabilities and no route",
                     probe.sandbox().evidence().process.namespaces.size());
}

std::string try_cgroups(const Trial& trial) {
  Probe plain{trial};
  require_not_degraded_by(plain.sandbox().evidence(), "no_cgroup_v2");
  require_not_degraded_by(plain.sandbox().evidence(), "no_swap_limit");
  // Under gVisor, the processes alone can take all that the memory limit below allows.
  Probe forker{trial, limited_to([](Limits& limits) { limits.pids = 16; })};
  require(forker.ask("fork 32") != "32", "the pids limit has no effect");
  Probe probe{trial, limited_to([](Limits& limits) { limits = {48 * mebibyte, 16, 1.0, {}, {}, {}}; })};
  probe.tell("hog 96");
  require(probe.wait().outcome == Outcome::oom, "the memory limit has no effect");
  return "v2; the pids and memory limits bite, and the CPU limit reads back";
}

std::string try_seccomp(const Trial& trial) {
  Probe probe{trial};
  probe.expect("call mount", "EPERM");
  probe.expect("call socket-vsock", "EAFNOSUPPORT");
  return "forbidden calls are refused";
}

std::string try_quota(const Trial& trial) {
  Probe probe{trial, limited_to([](Limits& limits) { limits.disk_bytes = 4 * mebibyte; })};
  require_not_degraded_by(probe.sandbox().evidence(), "no_project_quota");
  probe.expect("fill /workspace/small 1", "done");
  return "a project quota stops the workload with " + probe.expect("fill /workspace/big 8", "EDQUOT|ENOSPC");
}

std::string try_landlock(const Trial& trial) {
  Probe probe{trial};
  const uint64_t abi = probe.sandbox().evidence().landlock.abi;
  if (abi == 0) return "kernel_unsupported, which is allowed";
  probe.expect(fmt::format("read {}", init::canary_path), "EACCES");
  return fmt::format("applied at ABI {}", abi);
}

std::string try_proxy(const Trial& trial) {
  Probe probe{trial, allowing({"example.test"})};
  require_not_degraded_by(probe.sandbox().evidence(), "proxy_unconfined");
  probe.expect("get example.test", "200");
  probe.expect("get unlisted.example.test", "403 not_listed");
  return "a listed host answers, and another is refused";
}

std::string try_cancel(const Trial& trial) {
  Probe probe{trial};
  probe.expect("daemon", "started");
  probe.sandbox().cancel(Clock::now());
  require(probe.wait().outcome == Outcome::cancelled, "the run did not end as cancelled");
  require(wait_readable(probe.output().get(), Clock::now()), "a process of the run is still alive");
  return "it ends the workload and its daemon";
}

std::string try_browser(const Trial& trial, const HostSettings& host) {
  RunSpec spec = allowing({"example.test"});
  spec.id = random_id();
  spec.sandbox.limits.time = std::chrono::minutes{5};
  plan_browser(spec, host);
  const std::unique_ptr<Sandbox> sandbox = trial.launcher.launch(spec);
  Job job{spec.id, false, Capability::browser_action};
  job.input = R"([{"type": "navigate", "url": "http://example.test/", "timeoutMs": 180000}, {"type": "text"}])";
  Record record;
  RunInbox inbox{job};
  OutputLog log{0};
  capture(*sandbox, sandbox->take_streams(), {job, inbox, log, record, 65536, {}});
  require(record.output.find("hello from example.test") != std::string::npos,
          "no page was loaded: " + record.errors);
  return "Chromium loads a page through the adapter and the proxy";
}

struct Attempt {
  const char* name;
  std::function<std::string(const Trial&)> body;
  const char* fix;
};

std::vector<Attempt> host_attempts(const HostSettings& host) {
  return {
      wants_gvisor(host) ? Attempt{"runsc", try_gvisor, "install a runsc that is no older than the kernel"}
                         : Attempt{"bubblewrap", try_bubblewrap,
                                   "install bubblewrap 0.8 or later, and let it make user namespaces"},
      Attempt{"namespaces", try_namespaces,
              "use Linux 5.14 or later with user namespaces, veth and nf_tables, outside a restricted container"},
      Attempt{
          "cgroups", try_cgroups,
          "boot with cgroup v2 (systemd.unified_cgroup_hierarchy=1), and start Postern under systemd, or name a "
          "delegated subtree with --cgroup; it needs the memory, pids and cpu controllers"},
      Attempt{"seccomp", try_seccomp, "use a kernel with CONFIG_SECCOMP_FILTER"},
      Attempt{"quota", try_quota,
              "run as root or under the shipped unit, with the --state folder on ext4 (mkfs.ext4 -O quota,project) "
              "or XFS, mounted with -o prjquota"},
      Attempt{"landlock", try_landlock, "let the landlock_* system calls through whatever confines Postern itself"},
      Attempt{"proxy", try_proxy,
              "load the kernel modules veth and nf_tables, and let Postern itself use Landlock and seccomp"},
      Attempt{"cancel", try_cancel, "use Linux 5.14 or later"}};
}

std::vector<Primitive> try_all(const std::vector<Attempt>& attempts, HostSettings host,
                               const CgroupsAndQuotas& cgroups_and_quotas) {
  host.resources.profile = Profile::dev_allows_degraded;  // So that one lack does not hide the others.
  host.spares = 0;
  std::vector<Finding> findings;
  const Checks checks = [&](const Trial& trial) {
    for (const Attempt& attempt : attempts) trial.check(attempt.name, "", [&] { return attempt.body(trial); });
  };
  run_on_test_network(host, cgroups_and_quotas, checks,
                      [&](const Finding& finding) { findings.push_back(finding); });

  std::vector<Primitive> primitives;
  for (const Attempt& attempt : attempts) primitives.push_back(primitive_of(attempt.name, attempt.fix, findings));
  return primitives;
}

}  // namespace

Primitive primitive_of(const std::string& name, const std::string& fix,
                       const std::vector<smoke::Finding>& findings) {
  const auto found = std::ranges::find(findings, name, &Finding::id);
  const bool was_tried = found != findings.end();
  const bool works = was_tried && found->status == Finding::Status::passed;
  return {name, works,
          printable(was_tried ? found->detail : "no sandbox can be built: " + findings.back().detail, 2000),
          works ? "" : fix};
}

std::vector<Primitive> try_primitives(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas) {
  return try_all(host_attempts(host), host, cgroups_and_quotas);
}

std::vector<Primitive> try_service_primitives(const HostSettings& host,
                                              const CgroupsAndQuotas& cgroups_and_quotas) {
  if (takes_image(runtime_of(host))) return try_container_primitives(host);
  std::vector<Attempt> attempts = host_attempts(host);
  attempts.push_back({"browser", [&](const Trial& trial) { return try_browser(trial, host); },
                      "install the package chromium, and a font"});
  return try_all(attempts, host, cgroups_and_quotas);
}

}  // namespace postern
