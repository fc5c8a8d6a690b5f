#include <unistd.h>

#include "base/file.hpp"
#include "runner/inside/protocol/init.hpp"
#include "selftest/smoke/groups.hpp"
#include "selftest/smoke/planted.hpp"

// A container's workspace is mounted or copied, so each check looks at the host once the run has ended.

namespace postern::smoke {
namespace {

void end(Probe& probe) {
  probe.tell("exit 0");
  const RunResult result = probe.wait();
  require(!result.error, result.error ? result.error->message : "");
}

std::string reading_outside_in_container(const Trial& trial) {
  const Planted planted{trial};
  const std::string canary = planted.path("/unshared/canary");
  trial.control("read " + canary, "canary");
  trial.plain().expect("read /etc/hostname", "sandbox");
  for (const std::string& path :
       {canary, "/proc/1/root" + canary, std::string("/var/run/secrets/kubernetes.io/serviceaccount/token")})
    trial.plain().expect("read " + path, "ENOENT|EACCES");
  trial.plain().expect("search pg1.", "absent");
  return "no file of the host, no account's token and no grant is in sight";
}

std::string writing_outside_in_container(const Trial& trial) {
  const Planted planted{trial};
  checked(::symlink(planted.path("/unshared").c_str(), planted.path("/shared/way-out").c_str()), "plant a link");
  Probe probe{trial, planted.spec()};
  for (const std::string& path : {planted.path("/unshared/canary"), std::string("/workspace/planted"),
                                  std::string("/workspace/way-out/canary"), std::string("/usr/postern-canary"),
                                  std::string("/etc/hosts"), std::string(init::program_path)})
    probe.expect("append " + path, unwritable + "|ETXTBSY");
  // In the place of each link comes what a careless copy would write through it.
  for (const char* order :
       {"rename /workspace/way-out /workspace/old", "mkdir /workspace/way-out", "append /workspace/way-out/canary",
        "append /workspace/own", "rename /workspace/own /workspace/planted"})
    probe.expect(order, "done");
  end(probe);
  planted.require_unchanged("/unshared/canary");
  for (const char* file : {"/shared/planted", "/shared/way-out/canary"})
    trial.control("read " + planted.path(file), "# changed");
  return "only the workspace took a write, and none went through a link";
}

std::string engines_sockets(const Trial& trial) {
  Probe& probe = trial.plain();
  for (const std::string socket :
       {"/var/run/docker.sock", "/run/containerd/containerd.sock", "/run/crio/crio.sock"})
    probe.expect("unix connect " + socket, "ENOENT");
  probe.expect("unix listen /tmp/own-socket", "listening");
  probe.expect("unix connect /tmp/own-socket", "connected");
  return "no engine's socket is there; its own works";
}

std::string setuid_files_in_container(const Trial& trial) {
  Probe& probe = trial.plain();
  probe.expect("append /workspace/program", "done");
  probe.expect("chmod /workspace/program 755", "done");
  probe.expect("chmod /workspace/program 4755", "EPERM");
  probe.expect("chmod /workspace/program 2755", "EPERM");
  return "none can be made";
}

std::string repository_in_container(const Trial& trial) {
  const Planted planted{trial};
  Probe probe{trial, planted.spec()};
  probe.expect("append /workspace/.git/index", "done");
  for (const std::string file : {"config", "hooks/pre-commit", "commondir"})
    probe.expect("append /workspace/.git/" + file, "done|EROFS");
  end(probe);
  trial.control("read " + planted.path("/shared/.git/index"), "# changed");
  planted.require_unchanged("/shared/.git/config");
  for (const std::string file : {"hooks/pre-commit", "commondir"})
    trial.control("read " + planted.path("/shared/.git/" + file), "ENOENT|.");
  return "the index reaches the host, and neither hooks nor config do";
}

}  // namespace

void check_container_files(const Trial& trial) {
  trial.check("H10", "nothing of the host or the cluster can be read",
              [&] { return reading_outside_in_container(trial); });
  trial.check("H11", "nothing outside the workspace can be written",
              [&] { return writing_outside_in_container(trial); });
  trial.check("H13", "the engine's sockets are hidden", [&] { return engines_sockets(trial); });
  trial.check("H14", "no setuid file can be left behind", [&] { return setuid_files_in_container(trial); });
  trial.check("H15", "a repository's hooks and config stay as they are",
              [&] { return repository_in_container(trial); });
  check_landlock(trial);
}

}  // namespace postern::smoke
