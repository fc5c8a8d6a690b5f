#include "runner/container/common/sandbox.hpp"

#include <csignal>

#include "base/error.hpp"
#include "runner/container/common/survey.hpp"
#include "runner/sandbox/environment.hpp"
#include "runner/sandbox/init_requests.hpp"
#include "runner/spec/gvisor.hpp"

namespace postern {

ContainerSandbox::ContainerSandbox(const RunSpec& spec, Container container)
    : spec_(spec.sandbox), container_(std::move(container)) {
  Evidence& evidence = container_.evidence;
  ContainerChannel& line = *container_.line;
  require_hashes(spec, evidence);
  // Linux counts a user's processes over the whole machine. gVisor counts its own.
  init::SetUp set_up{std::nullopt, std::nullopt, container_.view.writable_paths(),
                     plan_host_ports(spec_, evidence.network)};
  if (evidence.runtime == "runsc") set_up.max_processes = spec_.limits.pids.value_or(Limits::default_pids);
  if (container_.workspace) set_up.workspace = container_.workspace->take_containers_end();
  note_ready(expect<init::Ready>(line.ask(std::move(set_up))), evidence);
  if (container_.workspace) {
    const std::optional<DiskUse>& room = evidence.quota.workspace;
    container_.workspace->copy_in(room ? room->bytes_max : spec_.limits.disk_or_default());
    throw_if_cancelled(spec);
  }
  const StdioPlan& stdio = spec.process.stdio;
  std::vector<Fd> ends =
      expect<init::StreamsOpened>(line.ask(init::OpenStreams{stdio.terminal, stdio.errors_join_output})).streams;
  if (ends.empty()) throw Error("sandbox-init made no streams");
  if (stdio.terminal) ends.insert(ends.begin(), duplicate(ends[0].get()));
  ends.resize(3);
  streams_ = {std::move(ends[0]), std::move(ends[1]), std::move(ends[2])};

  for (const int fd :
       {line.channel().fd(), progress_.alarm_fd(), give_up_timer_.get(), proxy_ended_fd(), container_.guards.fd()})
    attention_.add(fd, POLLIN);
  if (!container_.guards.lost_guard().empty())
    throw Error("a guarded file changed while the sandbox was being built");
  progress_.start(spec);
  init::StartProcess start = plan_start(spec.process);
  start.timeout = spec_.limits.time;
  if (!line.channel().send<init::Request>(std::move(start)))
    throw Error("the sandbox ended while it was being set up");
}

std::unique_ptr<Process> ContainerSandbox::start_process(const ProcessSpec& spec) {
  return add_process(spec, plan_start(spec),
                     std::bind_front(&ContainerChannel::send_request, container_.line.get()));
}

init::StartProcess ContainerSandbox::plan_start(ProcessSpec process) const {
  if (container_.workspace) process = container_.workspace->adapt(std::move(process));
  if (container_.evidence.runtime == "runsc") process = with_polling_watchers(std::move(process));
  return {process.command, container_environment(process, spec_), std::nullopt, process.folder};
}

Fd ContainerSandbox::connect(uint16_t port) {
  return dial_through_init(port, Clock::now() + std::chrono::seconds{10},
                           std::bind_front(&ContainerChannel::send_request, container_.line.get()));
}

void ContainerSandbox::signal(int signal) { container_.line->send_request(init::SendSignal{signal}); }

void ContainerSandbox::resize_terminal(const winsize& size) {
  container_.line->send_request(init::ResizeTerminal{size});
}

void ContainerSandbox::cancel(Deadline when) {
  progress_.cancel(when);
  if (when != no_deadline) give_up_at_ = std::min(give_up_at_, when + kill_timeout());
  set_timer(give_up_timer_, give_up_at_);
}

void ContainerSandbox::collect_after_exit() {
  try {
    if (container_.workspace) container_.workspace->copy_back(progress_.result().notes);
  } catch (const Refusal& refusal) {
    copy_failure_ = {refusal.code(), refusal.what()};
  }
  if (container_.doors_traffic) container_.evidence.network.traffic = container_.doors_traffic(true);
}

// After init's report the line stays open until the output has been taken, which only a cancel cuts short.
bool ContainerSandbox::has_ended() {
  const Channel& channel = container_.line->channel();
  while (is_any_readable({channel.fd()})) {
    std::optional<init::Report> report =
        channel.receive<init::Report>(Clock::now() + ContainerChannel::answer_time);
    if (report && std::holds_alternative<init::Stopped>(*report)) {
      has_stopped_ = true;
      continue;
    }
    if (!report || std::exchange(has_report_, true)) return true;
    const auto exit = expect<init::Exit>(std::move(*report));
    progress_.take_exit(exit);
    progress_.stop_clock();
    collect_after_exit();
    if (std::holds_alternative<init::Ended>(exit.cause))
      container_.evidence.cgroup.oom_kills = oom_kills_in(exit.memory_events);
    for (const int fd : {progress_.alarm_fd(), proxy_ended_fd(), container_.guards.fd()}) attention_.remove(fd);
    if (!progress_.is_cancelled() && is_being_killed_) set_timer(give_up_timer_, give_up_at_ = no_deadline);
  }
  if (!has_report_ && !is_being_killed_ &&
      progress_.must_be_killed(is_any_readable({proxy_ended_fd()}) || !container_.guards.lost_guard().empty())) {
    is_being_killed_ = true;
    signal(SIGKILL);
    for (const int fd : {progress_.alarm_fd(), proxy_ended_fd(), container_.guards.fd()}) attention_.remove(fd);
    set_timer(give_up_timer_, give_up_at_ = std::min(give_up_at_, Clock::now() + kill_timeout()));
  }
  return Clock::now() >= give_up_at_;
}

void ContainerSandbox::observe_use(Evidence& evidence) const {
  if (container_.network) evidence.network.traffic = container_.network->traffic_so_far();
  if (container_.doors_traffic && !has_report_) evidence.network.traffic = container_.doors_traffic(false);
}

RunResult ContainerSandbox::finish() {
  if (!has_report_) progress_.stop_clock();
  const std::string problem = container_.line->hang_up();
  ExitCause exit_cause = ExitCause::unknown;
  try {
    if (!has_report_ && !is_being_killed_) exit_cause = container_.owned.exit_cause();
  } catch (const Error&) {
    // Then all that is known is that it has gone.
  }
  progress_.settle(exit_cause == ExitCause::out_of_memory || container_.evidence.cgroup.oom_kills.value_or(0) > 0);
  if (!is_being_killed_ && exit_cause == ExitCause::unknown && !problem.empty())
    progress_.fail(ErrorCode::container_lost,
                   problem + (has_report_ ? ", so some output may be missing" : ", so the run was ended"));
  if (copy_failure_) progress_.fail(copy_failure_->code, copy_failure_->message);
  if (container_.workspace && !has_report_)
    progress_.result().notes.emplace_back(
        "the changes were lost with the container, so the workspace is as it was");
  try {
    container_.owned.remove(!has_report_);
  } catch (const Error& error) {
    progress_.fail(ErrorCode::container_left, "cannot remove " + container_.owned.name() + ": " + error.what());
  }
  if (RunNetwork* network = container_.network.get()) {
    if (const std::optional<Failure> lost = network->close()) progress_.fail(lost->code, lost->message);
    container_.evidence.network = network->evidence();
  }
  progress_.note_guards(container_.guards.report(), container_.view.guarding);
  progress_.result().evidence = container_.evidence;
  return progress_.result();
}

}  // namespace postern
