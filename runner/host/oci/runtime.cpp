#include "runner/host/oci/runtime.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <future>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/privilege.hpp"
#include "runner/host/common/init_sandbox.hpp"
#include "runner/host/oci/bundle.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/sandbox/observe.hpp"
#include "runner/spec/gvisor.hpp"
#include "runner/view/mounts.hpp"

namespace postern {
namespace {

enum class Mode { own_stack, own_loopback, kernels_stack, runc };

// How an older runsc mistakes every namespace of a newer kernel for the host's.
constexpr std::string_view own_stack_refusal = "cannot run with network enabled in root network namespace";

// With directfs, gVisor's kernel itself renames and removes files, in a mount namespace where no guard is mounted.
// A runsc from before 2023 has no such thing, and says this of the flag that turns it off.
constexpr std::string_view directfs_is_unknown = "flag provided but not defined: -directfs";

// With which runsc takes over the run's link. The processes that serve the workload do not get them.
constexpr uint64_t link_capabilities = 1U << CAP_SYS_ADMIN | 1U << CAP_NET_ADMIN | 1U << CAP_NET_RAW;

std::vector<std::string> command_line(std::vector<std::string> words, Mode mode) {
  const auto add = [&](std::initializer_list<const char*> more) {
    words.insert(words.end(), more.begin(), more.end());
  };
  add({"--root", runtime_state_folder});
  if (mode == Mode::own_stack) add({"--network=sandbox"});
  if (mode == Mode::own_loopback) add({"--network=none"});
  if (mode == Mode::kernels_stack) add({"--network=host", "--rootless"});  // Its "host" is the run's namespace.
  if (mode != Mode::runc) add({"--ignore-cgroups", "run"});                // It is started within the run's.
  if (mode == Mode::runc) add({"--rootless=true", "run", "--no-new-keyring", "--preserve-fds=1"});
  add({"--bundle", bundle_folder, "sandbox"});
  return words;
}

// As process 1 of a namespace, so that all of gVisor ends with it, and sees no process of the host. Only the
// thread that makes the namespace is bound to it.
Child spawn_in_pid_namespace(const Program& program) {
  return std::async(std::launch::async,
                    [&] {
                      checked(::unshare(CLONE_NEWPID), "make a process namespace");
                      return spawn(program);
                    })
      .get();
}

// Starts the runtime, and has sandbox-init confine itself.
Runtime start_runtime(const std::vector<std::string>& program, Mode mode, const SandboxResources& resources,
                      const View& view, const Limits& limits) {
  const bool is_root = is_host_root();
  const BundleOptions bundle{.host_user = is_root ? workload_user_under_root : ::geteuid(),
                             .host_group = is_root ? workload_user_under_root : ::getegid(),
                             .has_read_only_dev = mode == Mode::runc,
                             .makes_user_namespace = mode != Mode::kernels_stack,
                             .names_network = mode == Mode::own_stack};
  const std::string description = describe_bundle(view, bundle);
  const auto prepare = [&] {
    if (mode != Mode::runc) {
      enter_private_mount_namespace();
      checked(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
      write_setting("/proc/self/oom_score_adj", "1000");
    }
    enter_run(resources, view, limits);
    write_bundle(description, bundle);
    checked(::unshare(CLONE_NEWCGROUP), "make a cgroup namespace");
    leave_privilege(mode == Mode::own_stack ? link_capabilities : 0);
  };
  std::pair<Channel, Channel> ends = Channel::make_pair();
  Pipe error_output = make_pipe();
  const Fd null = open_file("/dev/null", O_RDWR);
  // runsc passes on nothing but the standard streams, and runc copies those.
  std::vector<int> descriptors{null.get(), null.get(), error_output.write.get()};
  if (mode == Mode::runc) descriptors.push_back(ends.second.fd());
  if (mode != Mode::runc) descriptors[0] = ends.second.fd();
  const Program start{
      command_line(program, mode), {fmt::format("PATH={}", runtime_helper_folder)}, descriptors, prepare};
  Runtime runtime{mode == Mode::runc ? spawn(start) : spawn_in_pid_namespace(start), std::move(ends.first),
                  std::move(error_output.read)};
  ends.second.close();
  error_output.write.reset();

  const auto report = expect<init::Confined>(
      runtime.ask(init::Confine{{std::string(seccomp_programs()[0]), std::string(seccomp_programs()[1])}}));
  if (mode != Mode::runc) runtime.gvisor = observe_gvisor(report);
  static_cast<void>(runtime.channel.send<init::Request>(init::Observed{}));
  return runtime;
}

void preload_shim(View& view) {
  const std::string path = fmt::format("{}/shim.so", init::own_folder);
  view.files.push_back({path, std::string(gvisor_shim_library())});
  view.files.push_back({"/etc/ld.so.preload", path + '\n'});
}

}  // namespace

OciRuntime::OciRuntime(ResourceAllocator& allocator, const HostSettings& host) : allocator_(allocator) {
  try {
    program_ = find_runsc(host);
    return;
  } catch (const Error& missing) {
    why_no_gvisor_ = missing.what();
  }
  const std::string missing = why_no_gvisor_;
  why_no_gvisor_ = do_without_gvisor(host.resources.profile, missing);
  try {
    program_ = find_runc();
  } catch (const Error&) {
    throw Refusal(ErrorCode::runtime_unavailable,
                  missing + "; runc, which could stand in for it, is not installed either");
  }
}

Runtime OciRuntime::start_gvisor(const SandboxSpec& spec, const SandboxResources& resources, const View& view) {
  const auto start = [&](Mode mode) {
    try {
      if (!lacks_directfs_)
        return start_runtime({program_, "--directfs=false"}, mode, resources, view, spec.limits);
    } catch (const Error& error) {
      if (std::string_view{error.what()}.find(directfs_is_unknown) == std::string::npos) throw;
      lacks_directfs_ = true;
    }
    return start_runtime({program_}, mode, resources, view, spec.limits);
  };
  if (spec.network == NetworkMode::off) return start(Mode::own_loopback);
  try {
    if (!own_stack_was_refused_) return start(Mode::own_stack);
  } catch (const Error& error) {
    if (std::string_view{error.what()}.find(own_stack_refusal) == std::string::npos) throw;
    if (resources.profile == Profile::production) {
      throw Refusal(ErrorCode::production_unavailable,
                    "this runsc does not start its own network stack on this kernel; install a newer runsc");
    }
    own_stack_was_refused_ = true;
  }
  return start(Mode::kernels_stack);
}

std::unique_ptr<InitSandbox> OciRuntime::prepare(const SandboxSpec& spec) {
  const bool has_gvisor = why_no_gvisor_.empty();
  if (has_gvisor) require_memory_for_gvisor(spec.limits);
  Evidence evidence = evidence_of(has_gvisor ? "runsc" : "runc");
  evidence.hashes.merge(has_gvisor ? gvisor_hashes(program_) : Hashes{{"runc", sha256_of_file(program_)}});
  SandboxResources resources = allocator_.provide(has_gvisor ? with_room_for_gvisor(spec) : spec);
  resources.network->connect();  // gVisor reads the link when it starts.
  View view = plan_view(spec, resources.workspace, resources.network->evidence(), resources.cached_etc);
  if (has_gvisor) preload_shim(view);
  if (has_gvisor && !spec.layers.empty()) view.files.push_back({init::has_layers_path, {}});
  Runtime runtime = has_gvisor ? start_gvisor(spec, resources, view)
                               : start_runtime({program_}, Mode::runc, resources, view, spec.limits);

  std::vector<std::string>& lacking = resources.degraded_reasons;
  if (!has_gvisor) lacking.insert(lacking.begin(), why_no_gvisor_);
  if (runtime.gvisor && !runtime.gvisor->has_own_stack) {
    if (resources.profile == Profile::production) throw Error("gVisor does not use its own network stack");
    lacking.emplace_back(
        "kernel_network_stack: runsc does not start its own network stack here, so it uses the kernel's, in the "
        "sandbox's namespace");
  }
  return std::make_unique<InitSandbox>(spec, std::move(resources), std::move(view), std::move(runtime),
                                       std::move(evidence));
}

}  // namespace postern
