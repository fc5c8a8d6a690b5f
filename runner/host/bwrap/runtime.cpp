#include "runner/host/bwrap/runtime.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "netns/namespaces.hpp"
#include "runner/host/common/init_sandbox.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/view/stage.hpp"

namespace postern {
namespace {

// The same for every run: the command, its environment and its paths never pass through here. There is
// no --unshare-net, since bubblewrap is started within the run's network namespace.
std::vector<std::string> command_line(const std::string& program) {
  const std::string user = std::to_string(init::workload_user);
  // clang-format off
  return {program,
          "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup", "--disable-userns",
          "--uid", user, "--gid", user, "--hostname", "sandbox", "--cap-drop", "ALL",
          "--dev-bind", staged_root, "/",  // The stage forbids devices on every mount but those of /dev.
          "--proc", "/proc",
          "--chdir", sandbox_workspace,
          "--add-seccomp-fd", std::to_string(init::channel_fd + 1),
          "--add-seccomp-fd", std::to_string(init::channel_fd + 2),
          "--as-pid-1", init::program_path};
  // clang-format on
}

Runtime start_bubblewrap(const std::string& program, const SandboxResources& resources, const View& view,
                         const Limits& limits) {
  std::pair<Channel, Channel> ends = Channel::make_pair();
  Pipe error_output = make_pipe();
  const Fd null = open_file("/dev/null", O_RDWR);
  const Fd allow = memory_file(seccomp_programs()[0]);
  const Fd deny = memory_file(seccomp_programs()[1]);
  const auto prepare = [&] {
    enter_run(resources, view, limits);
    leave_privilege();
  };
  Child process =
      spawn({command_line(program),
             {},
             {null.get(), null.get(), error_output.write.get(), ends.second.fd(), allow.get(), deny.get()},
             prepare});
  return {std::move(process), std::move(ends.first), std::move(error_output.read)};
}

std::string with_advice(const std::string& problem) {
  const auto mentions = [&](std::string_view text) {
    return problem.starts_with("bwrap:") && problem.find(text) != std::string::npos;
  };
  if (mentions("Unknown option")) return problem + "; bubblewrap 0.8 or later is needed";
  if (mentions("proc") && !mentions("new namespace")) return problem + "; " + std::string(masked_proc_advice);
  if (mentions("namespace") || mentions("uid map")) return problem + "; " + user_namespace_advice(0);
  return problem;
}

}  // namespace

BwrapRuntime::BwrapRuntime(ResourceAllocator& allocator, const BwrapSettings& settings)
    : allocator_(allocator), program_(find_bubblewrap(settings)), pinned_sha256_(settings.pinned_sha256) {}

std::unique_ptr<InitSandbox> BwrapRuntime::prepare(const SandboxSpec& spec) {
  const std::string hash = sha256_of_file(program_);
  if (!pinned_sha256_.empty() && hash != pinned_sha256_) {
    throw Error(fmt::format("{} has the SHA-256 {}, not the pinned {}", program_, hash, printable(pinned_sha256_)));
  }
  SandboxResources resources = allocator_.provide(spec);
  View view = plan_view(spec, resources.workspace, resources.network->evidence(), resources.cached_etc);
  view.has_devices = true;
  Runtime runtime = start_bubblewrap(program_, resources, view, spec.limits);
  // These are done while bubblewrap is busy. No workload starts before the link has been observed.
  resources.network->connect();
  Evidence evidence = evidence_of("bwrap");
  evidence.hashes["bubblewrap"] = hash;
  try {
    return std::make_unique<InitSandbox>(spec, std::move(resources), std::move(view), std::move(runtime),
                                         std::move(evidence));
  } catch (const Error& error) {
    throw Error(with_advice(error.what()));
  }
}

}  // namespace postern
