#include "runner/sandbox/init_requests.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/channel.hpp"
#include "runner/inside/init/streams.hpp"
#include "runner/sandbox/progress.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds report_timeout{30};

class FurtherProcess final : public Process {
 public:
  FurtherProcess(const ProcessSpec& spec, init::StartProcess start, const SendToInit& send_request) {
    init::OpenStreams streams{spec.stdio.terminal, spec.stdio.errors_join_output};
    streams_ = make_streams_outside(streams);
    auto [ours, inits] = make_socket_pair();
    channel_ = Channel{std::move(ours)};
    progress_.start(start.command.at(0));
    const init::Request request =
        init::AddProcess{std::move(streams), std::move(start), std::move(inits), spec.ends_descendants};
    for (const Deadline give_up = Clock::now() + report_timeout; !send_request(request);) {
      if (Clock::now() > give_up) throw Error("the sandbox takes no further command");
    }
  }

  Streams take_streams() override { return std::move(streams_); }
  void signal(int signal) override { send(init::SendSignal{signal}); }
  void resize_terminal(const winsize& size) override { send(init::ResizeTerminal{size}); }
  void kill_tree() override { send(init::KillTree{}); }
  int ended_fd() const override { return channel_.fd(); }

  // Without a report, it has gone with the sandbox.
  std::optional<RunResult> wait(Deadline deadline) override {
    if (has_ended_) return progress_.result();
    if (!wait_readable(channel_.fd(), deadline)) return std::nullopt;
    std::optional<init::Report> report = channel_.receive<init::Report>(Clock::now() + report_timeout);
    if (report) progress_.take_exit(expect<init::Exit>(std::move(*report)));
    progress_.stop_clock();
    progress_.settle(false);
    if (!report) progress_.result().outcome = Outcome::cancelled;
    has_ended_ = true;
    return progress_.result();
  }

 private:
  // It hardly waits: under gVisor, a workload can stop init from reading.
  void send(const init::Request& request) const {
    if (wait_for(channel_.fd(), POLLOUT, Clock::now() + std::chrono::milliseconds{100}))
      static_cast<void>(channel_.send<init::Request>(request));
  }

  Streams streams_;
  Channel channel_;
  Progress progress_;
  bool has_ended_ = false;
};

}  // namespace

init::HostPorts plan_host_ports(const SandboxSpec& spec, const NetworkEvidence& network) {
  if (spec.host_ports.empty()) return {};
  return {spec.host_ports, network.proxy.value().address.v4_number(), network.proxy->port};
}

void note_ready(const init::Ready& ready, Evidence& evidence) {
  const init::LandlockState& landlock = ready.landlock;
  evidence.landlock = {landlock.abi, landlock.handled_access, landlock.scopes, landlock.applied};
  evidence.max_processes = ready.max_processes;
  if (landlock.abi != 0 && !landlock.applied)
    throw Error("the sandbox is not as it must be: Landlock is not applied");
}

Streams make_streams_outside(init::OpenStreams& request) {
  init::StreamEnds ends = init::make_streams(std::nullopt, request.errors_join_output);
  // So that the workload, which does not own them, can reopen them as /dev/stdout.
  for (const Fd& pipe : ends.inner) checked(::fchmod(pipe.get(), 0666), "open a pipe to the workload");
  if (request.terminal) {
    // Init gets the socket once, since gVisor shuts it down as soon as any copy is closed.
    std::tie(ends.outer[0], ends.inner[0]) = make_socket_pair();
    ends.outer[1] = duplicate(ends.outer[0].get());
  }
  request.given = std::move(ends.inner);
  ends.outer.resize(3);
  return {std::move(ends.outer[0]), std::move(ends.outer[1]), std::move(ends.outer[2])};
}

Fd dial_through_init(uint16_t port, Deadline deadline, const SendToInit& send_request) {
  auto [ours, inits] = make_socket_pair();
  send_request(init::Dial{port, std::move(inits)});
  if (char answer = 0; !wait_readable(ours.get(), deadline) || ::read(ours.get(), &answer, 1) != 1)
    throw SystemError("connect to port " + std::to_string(port), ECONNREFUSED);
  return std::move(ours);
}

std::unique_ptr<Process> add_process(const ProcessSpec& spec, init::StartProcess start,
                                     const SendToInit& send_request) {
  validate(spec);
  return std::make_unique<FurtherProcess>(spec, std::move(start), send_request);
}

}  // namespace postern
