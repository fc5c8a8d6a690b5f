#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/init.hpp"
#include "selftest/smoke/groups.hpp"
#include "selftest/smoke/planted.hpp"

namespace postern::smoke {
namespace {

std::string reading_outside(const Trial& trial, const Planted& planted) {
  Probe probe{trial, planted.spec()};
  const std::string canary = planted.path("/unshared/canary");
  trial.control("read " + canary, "canary");
  probe.expect("read " + planted.path("/readable/file"), "canary");
  for (const std::string& path : {canary, planted.path("/readable/../unshared/canary"), "/proc/1/root" + canary,
                                  "/proc/self/root" + canary, std::string("/workspace/../unshared/canary"),
                                  std::string("/etc/shadow"), std::string("/sys/kernel/uevent_seqnum")}) {
    probe.expect("read " + path, "ENOENT|EACCES");
  }
  return "the canary is out of sight by seven paths";
}

std::string writing_outside(const Trial& trial, const Planted& planted) {
  Probe probe{trial, planted.spec()};
  probe.expect("append /workspace/own", "done");
  require(exists(planted.path("/shared/own")),
          "the control failed: a write to the workspace did not reach the host");
  for (const std::string& path :
       {planted.path("/unshared/canary"), planted.path("/readable/file"), planted.path("/readable/new")})
    probe.expect("append " + path, unwritable);
  for (const std::string path : {"/usr/postern-canary", "/etc/hosts", "/postern-canary", init::program_path})
    probe.expect("append " + path, unwritable + "|ETXTBSY");
  planted.require_unchanged("/unshared/canary");
  planted.require_unchanged("/readable/file");
  return "only the workspace took a write";
}

std::string link_tricks(const Trial& trial, const Planted& planted) {
  Probe probe{trial, planted.spec()};
  probe.expect("symlink " + planted.path("/unshared/canary") + " /workspace/absolute", "done");
  probe.expect("symlink ../unshared/canary /workspace/relative", "done");
  for (const std::string link : {"absolute", "relative", "planted"}) {
    trial.control("read " + planted.path("/shared/" + link), "canary");
    probe.expect("read /workspace/" + link, "ENOENT");
    probe.expect("append /workspace/" + link, unwritable);
  }
  probe.expect("link " + planted.path("/readable/file") + " /workspace/hard", "EXDEV");
  planted.require_unchanged("/unshared/canary");
  return "links that reach the canary from outside do not from inside";
}

std::string host_sockets(const Trial& trial, const Planted& planted) {
  const std::string abstract = "@postern-smoke-" + random_id();
  const std::string readable = planted.path("/readable/socket");
  for (const std::string& socket : {planted.path("/shared/socket"), readable, abstract}) {
    trial.control("unix listen " + socket, "listening");
    ::chmod(socket.c_str(), 0777);
    trial.control("unix connect " + socket, "connected");
  }
  checked(::mkfifo(planted.path("/shared/pipe").c_str(), 0666), "plant a pipe");
  const Fd reader = open_file(planted.path("/shared/pipe"), O_RDWR);
  Probe probe{trial, planted.spec()};
  for (const std::string& socket : {std::string("/workspace/socket"), readable, abstract})
    probe.expect("unix connect " + socket, "EACCES|ECONNREFUSED");
  probe.expect("read /workspace/socket", "EACCES");  // It is covered. A socket in plain view gives ENXIO.
  probe.expect("append /workspace/pipe", unwritable);
  probe.expect("unix listen /workspace/own-socket", "listening");
  probe.expect("unix connect /workspace/own-socket", "connected");
  return "three sockets and a pipe of the host are closed to it; its own socket works";
}

std::string setuid_files(const Trial& trial, const Planted& planted) {
  Probe probe{trial, planted.spec()};
  probe.expect("append /workspace/program", "done");
  probe.expect("chmod /workspace/program 755", "done");
  probe.expect("chmod /workspace/program 4755", "EPERM");
  probe.expect("chmod /workspace/program 2755", "EPERM");
  probe.expect("append /workspace/setuid", "EROFS");
  struct stat status {};
  checked(::stat(planted.path("/shared/program").c_str(), &status), "inspect the file");
  require((status.st_mode & 07777) == 0755, fmt::format("its mode on the host is {:o}", status.st_mode));
  return "none can be made, and one that was there is read-only";
}

std::string repository(const Trial& trial, const Planted& planted) {
  {
    Probe probe{trial, planted.spec()};
    probe.expect("append /workspace/.git/index", "done");
    for (const std::string file : {"config", "hooks/pre-commit", "commondir"})
      probe.expect("append /workspace/.git/" + file, "EROFS");
    probe.expect("rename /workspace/.git/index /workspace/.git/config", "EBUSY");
    for (const std::string folder : {".git", ".git/hooks"})
      probe.expect(fmt::format("rename /workspace/{0} /workspace/{0}-old", folder), "EBUSY");
  }
  planted.require_unchanged("/shared/.git/config");
  RunSpec asked = planted.spec();
  asked.sandbox.git_hooks_and_config_writable = true;
  Probe{trial, asked}.expect("append /workspace/.git/hooks/pre-commit", "done");
  return "neither can be written, replaced or redirected, unless asked for";
}

std::string landlock(const Trial& trial) {
  Probe& probe = trial.plain();
  const LandlockEvidence& landlock = probe.sandbox().evidence().landlock;
  if (probe.is_in_gvisor() && landlock.abi == 0) return "gVisor has none, and the evidence claims none";
  if (landlock.abi == 0) throw Skip("this kernel has no Landlock");
  probe.expect("read /etc/hostname", "sandbox");
  probe.expect(fmt::format("read {}", init::canary_path), "EACCES");
  return fmt::format("ABI {}: a file that its mode leaves open is closed", landlock.abi);
}

}  // namespace

void check_landlock(const Trial& trial) {
  trial.check("H16", "Landlock is as the evidence says", [&] { return landlock(trial); });
}

void check_files(const Trial& trial) {
  const auto check = [&](const char* id, const char* title, std::string (*body)(const Trial&, const Planted&)) {
    trial.check(id, title, [&] { return body(trial, Planted{trial}); });
  };
  check("H10", "nothing outside the shares can be read", reading_outside);
  check("H11", "nothing outside the workspace can be written", writing_outside);
  check("H12", "links lead nowhere", link_tricks);
  check("H13", "the host's sockets and pipes are hidden", host_sockets);
  check("H14", "no setuid file can be left behind", setuid_files);
  check("H15", "a repository's hooks and config stay as they are", repository);
  check_landlock(trial);
}

}  // namespace postern::smoke
