#include "runner/host/common/init_sandbox.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "net/sockets/connect.hpp"
#include "netns/namespaces.hpp"
#include "runner/guards/monitor.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/sandbox/environment.hpp"
#include "runner/sandbox/init_requests.hpp"
#include "runner/sandbox/observe.hpp"
#include "runner/spec/gvisor.hpp"
#include "runner/view/stage.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds exit_timeout{30};

bool is_ready(int fd) { return fd >= 0 && wait_readable(fd, Clock::now()); }

// The process that opens files for gVisor's kernel.
pid_t find_gofer(pid_t runsc) {
  for (std::vector<pid_t> family{runsc}; !family.empty();) {
    const std::string folder = fmt::format("/proc/{}/", family.back());
    if (read_file(folder + "cmdline", 65536).starts_with("runsc-gofer")) return family.back();
    family.pop_back();
    for (const std::string& thread : list_folder(folder + "task")) {
      const std::string children = read_file(fmt::format("{}task/{}/children", folder, thread), 65536);
      for (const std::string_view child : split(children, " "))
        family.push_back(parse_number<pid_t>(child).value());
    }
  }
  throw Error("gVisor has no gofer, so the guards in its shares cannot be observed");
}

}  // namespace

InitSandbox::InitSandbox(const SandboxSpec& spec, SandboxResources resources, View view, Runtime runtime,
                         Evidence evidence)
    : resources_(std::move(resources)),
      spec_(spec),
      proxy_(resources_.network->evidence().proxy),
      view_(std::move(view)),
      runtime_(std::move(runtime)),
      evidence_(std::move(evidence)) {
  view_.files = std::vector<View::File>{};                // They are in the sandbox by now, and take much memory.
  ProcessEvidence outside = observe_process(::getpid());  // While the runtime is still starting.
  verify(set_up(spec), std::move(outside));
  for (const int fd : {runtime_.channel.fd(), progress_.alarm_fd(), resources_.network->proxy_ended_fd()})
    attention_.add(fd, POLLIN);
  if (monitor_) monitor_->report_to(attention_);
}

bool InitSandbox::refresh(const SandboxSpec& spec) {
  if (is_ready(runtime_.channel.fd())) return false;
  if (spec.workspace.empty()) return true;
  // It may have been deleted, and another made under its name.
  const std::optional<struct stat> ours = stat_at("", AT_EMPTY_PATH, workspace_.get());
  const std::optional<struct stat> named = stat_at(spec.workspace, 0);
  if (!ours || !named || ours->st_dev != named->st_dev || ours->st_ino != named->st_ino) return false;
  const auto bound = [&] { return evidence_.quota.workspace ? evidence_.quota.workspace->bytes_max : 0; };
  const uint64_t bound_when_built = bound();
  observe_resources(evidence_);
  return bound() == bound_when_built;
}

void InitSandbox::start(const RunSpec& spec) {
  open_streams(spec.process.stdio);
  resources_.network->open(spec, evidence_);
  evidence_.network = resources_.network->evidence();
  if (!keep_guards()) throw Error(monitor_->finish(false).loss);
  progress_.start(spec);
  init::StartProcess request = request_for(spec.process);
  request.timeout = spec.sandbox.limits.time;
  if (!runtime_.channel.send<init::Request>(std::move(request)))
    throw Error("the sandbox ended while it was being set up");
}

std::unique_ptr<Process> InitSandbox::start_process(const ProcessSpec& spec) {
  return add_process(spec, request_for(spec), std::bind_front(&InitSandbox::send_request, this));
}

init::StartProcess InitSandbox::request_for(const ProcessSpec& process) const {
  return {.command = process.command,
          .environment =
              workload_environment(runtime_.gvisor ? with_polling_watchers(process) : process, spec_, proxy_),
          .folder = process.folder,
          .has_layers =
              std::ranges::any_of(view_.mounts, [](const View::Mount& mount) { return !mount.layer.empty(); })};
}

InitSandbox::~InitSandbox() {
  try {
    kill();
    runtime_.process.wait(Clock::now() + exit_timeout);
  } catch (const Error&) {
    // Closing the channel ends it too.
  }
}

bool InitSandbox::send_request(const init::Request& request) {
  const std::lock_guard lock{send_mutex_};
  // It hardly waits: under gVisor, a workload can stop init from reading.
  if (!wait_for(runtime_.channel.fd(), POLLOUT, Clock::now() + 100ms)) return false;
  static_cast<void>(runtime_.channel.send<init::Request>(request));
  return true;
}

pid_t InitSandbox::set_up(const SandboxSpec& spec) {
  const auto ready = expect<init::Ready>(
      runtime_.ask(init::SetUp{spec.limits.pids.value_or(Limits::default_pids), spec.open_files,
                               view_.writable_paths(), plan_host_ports(spec, resources_.network->evidence())}));
  note_ready(ready, evidence_);
  init_ = open_process(ready.sender.pid);
  return ready.sender.pid;
}

void InitSandbox::open_streams(const StdioPlan& plan) {
  init::OpenStreams request{plan.terminal, plan.errors_join_output};
  if (runtime_.gvisor) streams_ = make_streams_outside(request);
  std::vector<Fd> ends = expect<init::StreamsOpened>(runtime_.ask(std::move(request))).streams;
  if (runtime_.gvisor) return;
  if (ends.size() < 2) throw Error("sandbox-init made no streams");
  if (plan.terminal) terminal_ = duplicate(ends[0].get());
  ends.resize(3);
  streams_ = {std::move(ends[0]), std::move(ends[1]), std::move(ends[2])};
}

// Returns the first protection that its process lacks.
std::string InitSandbox::observe_init(pid_t init, ProcessEvidence outside) {
  uint64_t network = namespace_id(resources_.network->space());
  if (const std::optional<SeenInGvisor>& gvisor = runtime_.gvisor) {
    evidence_.process = gvisor->init;
    evidence_.has_gvisors_stack = gvisor->has_own_stack;
    outside.seccomp_filters = 0;  // None of the host's is inherited within.
    // Without a link to take over, runsc makes an empty namespace of its own.
    if (!evidence_.network.proxy && observe_process(init).interfaces == std::vector<std::string>{"lo"})
      network = gvisor->init.namespaces.at("net");
  } else {
    evidence_.process = observe_process(init);
  }
  return missing_protection(evidence_.process, outside, network, seccomp_programs().size());
}

void InitSandbox::verify(pid_t init, ProcessEvidence outside) {
  evidence_.profile = resources_.profile;
  evidence_.degraded_reasons = resources_.degraded_reasons;
  evidence_.network = resources_.network->evidence();
  std::string missing = observe_init(init, std::move(outside));
  if (!resources_.cgroup->contains(init)) missing = "it is not in its cgroup";
  if (evidence_.network.proxy && std::ranges::count(evidence_.process.interfaces, LinkPlan::sandbox_name) == 0 &&
      missing.empty())
    missing = "it has no link to its proxy";
  if (const auto& range = evidence_.network.synthetic_range;
      range && std::ranges::count(evidence_.process.routes, *range) == 0 && missing.empty())
    missing = "it has no route to its synthetic addresses";
  if (!missing.empty()) throw Error("the sandbox is not as it must be: " + missing);

  // gVisor's kernel has no mounts. It is served the stage, which runsc itself still has.
  const pid_t viewer = runtime_.gvisor ? runtime_.process.pid() : init;
  const std::string within = runtime_.gvisor ? staged_root : "";
  if (GuardMonitor::is_needed(view_)) {
    const pid_t stager = runtime_.process.pid();
    monitor_ = std::make_unique<GuardMonitor>(
        view_, stager, Viewer{runtime_.gvisor ? find_gofer(stager) : init, static_cast<bool>(runtime_.gvisor)});
  }
  const std::string root = fmt::format("/proc/{}/root{}", viewer, within);
  scratch_ = open_file(root + "/dev/shm", O_PATH);
  workspace_ = open_file(root + view_.workspace_path, O_PATH);
  observe_resources(evidence_);
  if ((resources_.managed_workspace || evidence_.profile == Profile::production) && !evidence_.quota.project)
    throw Error("the workspace's quota is not in force");
}

Fd InitSandbox::connect(uint16_t port) {
  const Deadline deadline = Clock::now() + 5s;
  if (evidence_.has_gvisors_stack == true)
    return dial_through_init(port, deadline, std::bind_front(&InitSandbox::send_request, this));
  const NamespaceVisit visit{resources_.network->space()};
  try {
    return connect_to({Address::v4(INADDR_LOOPBACK), port}, deadline);
  } catch (const SystemError& error) {
    if (error.number() != ECONNREFUSED || !has_ipv6()) throw;
    return connect_to({*parse_address("::1"), port}, deadline);  // Where "localhost" may have taken it.
  }
}

void InitSandbox::add_routes(const std::vector<Cidr>& ranges) { resources_.network->add_routes(ranges); }

void InitSandbox::signal(int signal) { send_request(init::SendSignal{signal}); }

void InitSandbox::resize_terminal(const winsize& size) {
  if (terminal_) ::ioctl(terminal_.get(), TIOCSWINSZ, &size);
  if (runtime_.gvisor) send_request(init::ResizeTerminal{size});
}

// The end of process 1 is the end of its whole namespace, with or without a cgroup.
void InitSandbox::kill() {
  signal_process(init_, SIGKILL);
  if (runtime_.gvisor) runtime_.process.signal(SIGKILL);
  if (resources_.cgroup && !progress_.has_status()) resources_.cgroup->kill();
}

bool InitSandbox::suspend() {
  send_request(init::Suspend{});
  for (const Deadline deadline = Clock::now() + 2s;
       !is_suspended_ && !init_is_done_ && wait_readable(runtime_.channel.fd(), deadline);)
    take_report();
  has_stopped_ = false;
  if (!is_suspended_) send_request(init::Resume{});
  if (is_suspended_) watchdog_.emplace(monitor_.get(), progress_.alarm_fd(), [this] { kill(); });
  return is_suspended_;
}

void InitSandbox::resume() {
  is_suspended_ = false;
  if (monitor_) monitor_->take_over(watchdog_.value().shut_down());
  watchdog_.reset();
  if (!progress_.must_be_killed(!keep_guards())) send_request(init::Resume{});
}

bool InitSandbox::keep_guards() { return !monitor_ || monitor_->check_guards(); }

void InitSandbox::take_report() {
  std::optional<init::Report> report = runtime_.channel.receive<init::Report>(Clock::now() + exit_timeout);
  if (!report) {
    init_is_done_ = true;
  } else if (std::holds_alternative<init::Stopped>(*report)) {
    has_stopped_ = true;
  } else if (std::holds_alternative<init::Suspended>(*report)) {
    is_suspended_ = true;
  } else {
    const auto exit = expect<init::Exit>(std::move(*report));
    progress_.take_exit(exit);
    const auto* ended = std::get_if<init::Ended>(&exit.cause);
    workload_is_gone_ = ended != nullptr && ended->was_last && !runtime_.gvisor;
    init_is_done_ = true;
  }
}

bool InitSandbox::has_ended() {
  if (!init_is_done_ && is_ready(runtime_.channel.fd())) take_report();
  return init_is_done_ ||
         progress_.must_be_killed(is_ready(resources_.network->proxy_ended_fd()) || !keep_guards());
}

void InitSandbox::observe_use(Evidence& evidence) const {
  observe_resources(evidence);
  evidence.network.traffic = resources_.network->traffic_so_far();
}

void InitSandbox::observe_resources(Evidence& evidence) const {
  evidence.cgroup = resources_.cgroup->observe();
  QuotaEvidence& quota = evidence.quota;
  quota = {std::nullopt, std::nullopt, observe_tmpfs(scratch_)};
  if (view_.workspace_is_tmpfs) {
    quota.workspace = observe_tmpfs(workspace_);
  } else if (const auto project = resources_.quotas.of(resources_.workspace)) {
    quota.project = project->project;
    quota.workspace = project->use;
  }
}

RunResult InitSandbox::finish() {
  progress_.stop_clock();
  if (!workload_is_gone_) {  // Otherwise the rest of the sandbox can go after the result is out.
    kill();
    if (!wait_readable(init_.get(), Clock::now() + exit_timeout))
      throw Error("the sandbox's processes were killed, but do not end");
    runtime_.process.wait(Clock::now() + exit_timeout);
  }
  observe_resources(evidence_);
  progress_.settle(evidence_.cgroup.oom_kills.value_or(0) > 0);
  if (const std::optional<Failure> lost = resources_.network->close()) progress_.fail(lost->code, lost->message);
  progress_.note_guards(monitor_ ? monitor_->finish(progress_.result().exit_code != 0) : GuardReport{},
                        view_.guarding);
  evidence_.network = resources_.network->evidence();
  progress_.result().evidence = evidence_;
  return progress_.result();
}

}  // namespace postern
