#include "runner/init_sandbox.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "netns/namespaces.hpp"
#include "netns/sockets.hpp"
#include "runner/confine/observe.hpp"
#include "runner/embedded.hpp"
#include "runner/environment.hpp"
#include "runner/init/streams.hpp"
#include "runner/view/stage.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds dying_time{30};

bool is_ready(int fd) { return fd >= 0 && wait_readable(fd, Clock::now()); }

// A terminal stays within gVisor, and is relayed to a socket.
init::StreamEnds make_streams_for_gvisor(const StdioPlan& plan) {
  init::StreamEnds ends = init::make_streams(std::nullopt, plan.errors_join_output);
  // So that the workload, which does not own them, can reopen them as /dev/stdout.
  for (const Fd& pipe : ends.inner) checked(::fchmod(pipe.get(), 0666), "open a pipe to the workload");
  if (!plan.terminal) return ends;
  const auto [ours, inits] = make_socket_pair();
  for (size_t stream = 0; stream < 2; ++stream) {
    ends.outer[stream] = duplicate(ours.get());
    ends.inner[stream] = duplicate(inits.get());
  }
  return ends;
}

}  // namespace

InitSandbox::InitSandbox(const RunSpec& spec, Provisions provisions, View view, Runtime runtime, Evidence evidence)
    : provisions_(std::move(provisions)),
      view_(std::move(view)),
      runtime_(std::move(runtime)),
      evidence_(std::move(evidence)),
      alarm_(checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "create a timer")),
      attention_(checked(::epoll_create1(EPOLL_CLOEXEC), "create an epoll set")),
      result_{spec.id} {
  verify(set_up(spec));
  for (const int fd : {runtime_.channel.fd(), alarm_.get(), provisions_.network->proxy_ended_fd()})
    watch(fd, EPOLLIN);
  watch(guards_.fd(), EPOLLPRI);
  if (!guards_.lost_guard().empty()) throw Error("a guarded file changed while the sandbox was being built");
  start(spec);
}

InitSandbox::~InitSandbox() {
  try {
    kill();
    runtime_.process.wait(Clock::now() + dying_time);
  } catch (const Error&) {
    // Closing the channel ends it too.
  }
}

void InitSandbox::watch(int fd, uint32_t events) const {
  epoll_event event{events, {}};
  if (fd >= 0) checked(::epoll_ctl(attention_.get(), EPOLL_CTL_ADD, fd, &event), "watch the sandbox");
}

void InitSandbox::tell(const std::vector<std::string>& words, const std::vector<int>& descriptors) {
  const std::lock_guard lock{telling_};
  // It hardly waits: under gVisor, a workload can stop init from reading.
  if (wait_for(runtime_.channel.fd(), POLLOUT, Clock::now() + 100ms))
    static_cast<void>(runtime_.channel.send(words, descriptors));
}

pid_t InitSandbox::set_up(const RunSpec& spec) {
  const std::optional<winsize>& terminal = spec.stdio.terminal;
  std::vector<std::string> setup{
      "setup", terminal ? std::to_string(terminal->ws_row) : "-", terminal ? std::to_string(terminal->ws_col) : "-",
      spec.stdio.errors_join_output ? "1" : "0", std::to_string(spec.limits.pids.value_or(Limits::default_pids))};
  for (std::string& path : view_.writable_paths()) setup.push_back(std::move(path));
  init::StreamEnds own = runtime_.gvisor ? make_streams_for_gvisor(spec.stdio) : init::StreamEnds{};
  std::vector<int> inner;
  for (const Fd& end : own.inner) inner.push_back(end.get());
  Message ready = runtime_.ask(setup, inner);
  std::vector<Fd>& outer = runtime_.gvisor ? own.outer : ready.descriptors;
  if (!ready.is("ready") || outer.size() < 2) throw Error("sandbox-init did not report as ready");
  init_ = open_process(ready.sender);
  evidence_.landlock = {ready.number(1), ready.number(2), ready.number(3), ready.number(4) == 1};
  evidence_.max_processes = ready.number(5);
  if (terminal && !runtime_.gvisor) terminal_ = duplicate(outer[0].get());
  outer.resize(3);
  streams_ = {std::move(outer[0]), std::move(outer[1]), std::move(outer[2])};
  return ready.sender;
}

// Returns the first protection that its process lacks.
std::string InitSandbox::observe(pid_t init) {
  ProcessEvidence outside = observe_process(::getpid());
  uint64_t network = namespace_id(provisions_.network->space());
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

void InitSandbox::verify(pid_t init) {
  evidence_.profile = provisions_.profile;
  evidence_.degraded_reasons = provisions_.degraded_reasons;
  evidence_.network = provisions_.network->evidence();
  std::string missing = observe(init);
  if (!provisions_.cgroup->contains(init)) missing = "it is not in its cgroup";
  if (evidence_.landlock.abi != 0 && !evidence_.landlock.applied) missing = "Landlock is not applied";
  if (!missing.empty()) throw Error("the sandbox is not as it must be: " + missing);

  // gVisor's kernel has no mounts. It is served the stage, which runsc itself still has.
  const pid_t viewer = runtime_.gvisor ? runtime_.process.pid() : init;
  const std::string within = runtime_.gvisor ? staged_root : "";
  guards_ = {view_, viewer, within};
  const std::string root = fmt::format("/proc/{}/root{}", viewer, within);
  scratch_ = open_file(root + "/dev/shm", O_PATH);
  if (view_.workspace_is_tmpfs) workspace_ = open_file(root + sandbox_workspace, O_PATH);
  observe_use();
  if ((provisions_.managed_workspace || evidence_.profile == Profile::production) && !evidence_.quota.project)
    throw Error("the workspace's quota is not in force");
}

void InitSandbox::start(const RunSpec& spec) {
  std::vector<std::string> words{"start", std::to_string(spec.limits.time.value_or(0ms).count()),
                                 std::to_string(spec.command.size())};
  words.insert(words.end(), spec.command.begin(), spec.command.end());
  for (std::string& variable : workload_environment(spec, evidence_.network.proxy))
    words.push_back(std::move(variable));
  started_ = Clock::now();
  if (spec.limits.time) timeout_at_ = started_ + *spec.limits.time;
  set_alarm();
  program_ = spec.command[0];
  if (!runtime_.channel.send(words)) throw Error("the sandbox ended while it was being set up");
}

void InitSandbox::take_report(const Message& report) {
  if (report.is("ended")) wait_status_ = static_cast<int>(report.number(1));
  if (report.is("timeout")) killed_for_ = Outcome::timeout;
  if (report.is("failed")) fail(unavailable_code(evidence_.network.mode), printable(report.word(1)));
  if (!report.is("unstartable")) return;
  const auto error = static_cast<int>(report.number(1));
  result_.error = {error == ENOENT ? "command_not_found" : "command_not_executable",
                   SystemError("run " + quote(program_), error).what()};
  result_.exit_code = error == ENOENT ? 127 : 126;
}

Fd InitSandbox::connect(uint16_t port) {
  const Deadline deadline = Clock::now() + 5s;
  if (evidence_.has_gvisors_stack) {
    auto [ours, inits] = make_socket_pair();
    tell({"dial", std::to_string(port)}, {inits.get()});
    inits.reset();
    if (char answer = 0; !wait_readable(ours.get(), deadline) || ::read(ours.get(), &answer, 1) != 1)
      throw SystemError("connect to port " + std::to_string(port), ECONNREFUSED);
    return std::move(ours);
  }
  const NamespaceVisit visit{provisions_.network->space()};
  try {
    return connect_to({Address::v4(INADDR_LOOPBACK), port}, deadline);
  } catch (const SystemError& error) {
    if (error.number() != ECONNREFUSED || !has_ipv6()) throw;
    return connect_to({*parse_address("::1"), port}, deadline);  // Where "localhost" may have taken it.
  }
}

void InitSandbox::signal(int signal) { tell({"signal", std::to_string(signal)}); }

void InitSandbox::resize_terminal(const winsize& size) {
  if (terminal_) ::ioctl(terminal_.get(), TIOCSWINSZ, &size);
  if (runtime_.gvisor) tell({"resize", std::to_string(size.ws_row), std::to_string(size.ws_col)});
}

void InitSandbox::cancel(Deadline when) {
  cancel_at_ = std::min(cancel_at_, when);
  set_alarm();
}

void InitSandbox::set_alarm() {
  const Deadline when = std::min(timeout_at_, cancel_at_);
  itimerspec setting{};
  if (when != no_deadline) {
    const int64_t nanoseconds = std::max<int64_t>(std::chrono::nanoseconds{when - Clock::now()}.count(), 1);
    setting.it_value = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  }
  checked(::timerfd_settime(alarm_.get(), 0, &setting, nullptr), "set a timer");
}

// The end of process 1 is the end of its whole namespace, with or without a cgroup.
void InitSandbox::kill() {
  signal_process(init_, SIGKILL);
  if (runtime_.gvisor) runtime_.process.signal(SIGKILL);
  if (provisions_.cgroup && !wait_status_) provisions_.cgroup->kill();
}

bool InitSandbox::has_ended() {
  if (is_ready(runtime_.channel.fd())) {
    if (const auto report = runtime_.channel.receive(Clock::now() + dying_time)) take_report(*report);
    return true;
  }
  if (Clock::now() >= cancel_at_ || is_ready(provisions_.network->proxy_ended_fd()) ||
      !guards_.lost_guard().empty())
    killed_for_ = Outcome::cancelled;
  if (Clock::now() >= timeout_at_) killed_for_ = Outcome::timeout;
  return killed_for_.has_value();
}

std::optional<RunResult> InitSandbox::wait(Deadline deadline) {
  while (!finished_ && !has_ended()) {
    if (!wait_readable(attention_.get(), deadline)) return std::nullopt;
  }
  if (!finished_) finish();
  return result_;
}

void InitSandbox::fail(const std::string& code, const std::string& message) {
  result_.error = {code, message};
  result_.exit_code = 125;
}

void InitSandbox::observe_use() {
  evidence_.cgroup = provisions_.cgroup->observe();
  QuotaEvidence& quota = evidence_.quota;
  quota = {std::nullopt, std::nullopt, observe_tmpfs(scratch_)};
  if (workspace_) {
    quota.workspace = observe_tmpfs(workspace_);
  } else if (const auto project = provisions_.quotas.of(provisions_.workspace)) {
    quota.project = project->project;
    quota.workspace = project->use;
  }
}

void InitSandbox::settle_outcome() {
  // Without a report, init was killed, and the workload with it.
  const int status = wait_status_.value_or(W_EXITCODE(0, SIGKILL));
  if (WIFSIGNALED(status)) result_.signal = WTERMSIG(status);
  result_.exit_code = result_.signal ? 128 + *result_.signal : WEXITSTATUS(status);
  result_.outcome = result_.signal ? Outcome::signaled : Outcome::exited;
  if (killed_for_) {
    result_.outcome = *killed_for_;
  } else if (result_.exit_code == 128 + SIGKILL && evidence_.cgroup.oom_kills.value_or(0) > 0) {
    result_.outcome = Outcome::oom;  // Also when a shell passes on the fate of its child.
  } else if (result_.signal && cancel_at_ != no_deadline) {
    result_.outcome = Outcome::cancelled;
  }
  if (result_.outcome == Outcome::timeout) result_.exit_code = 124;
}

void InitSandbox::finish() {
  result_.duration = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - started_);
  kill();
  if (!wait_readable(init_.get(), Clock::now() + dying_time))
    throw Error("the sandbox's processes were killed, but do not end");
  runtime_.process.wait(Clock::now() + dying_time);
  observe_use();
  if (!result_.error) settle_outcome();
  try {
    provisions_.network->close();
  } catch (const Error& error) {
    fail(unavailable_code(NetworkMode::proxy_only), std::string(error.what()) + ", so the run lost its network");
  }
  if (const std::string path = guards_.lost_guard(); !path.empty()) {
    fail("guard_lost", quote(path) +
                           " was replaced on the host, which took its guard away, so the run was ended; look at it "
                           "before you use it");
  }
  if (const std::string disarmed = disarm_work_trees(view_.guarding); !disarmed.empty())
    fail("repository_planted", disarmed);
  evidence_.network = provisions_.network->evidence();
  result_.evidence = evidence_;
  finished_ = true;
}

}  // namespace postern
