#include "runner/inside/init/supervise.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <list>

#include "base/process.hpp"
#include "runner/inside/init/port_forward.hpp"
#include "runner/inside/init/suspension.hpp"

namespace postern::init {
namespace {

// A bounded round, so that no flood of orphans keeps us from the channel.
constexpr int reaped_per_round = 256;

struct FurtherProcess {
  ChildProcess process;
  Channel channel;
  bool ends_descendants = false;
  bool has_ended = false;

  bool is_done() const { return has_ended && channel.fd() < 0 && !process.has_descendants_to_serve(); }
};

// The requests that concern one process. False for any other.
bool pass_to(const ChildProcess& process, const Request& request) {
  if (const auto* send = std::get_if<SendSignal>(&request)) {
    process.signal(send->signal);
  } else if (const auto* resize = std::get_if<ResizeTerminal>(&request)) {
    process.resize_terminal(resize->size);
  } else {
    return false;
  }
  return true;
}

class Supervision {
 public:
  Supervision(std::optional<ChildProcess> main, const Channel& channel, const Fd& children,
              HostPortRelays& host_ports, bool is_contained)
      : main_(std::move(main)),
        channel_(channel),
        children_(children),
        host_ports_(host_ports),
        is_contained_(is_contained) {}

  Exit run(Deadline deadline) {
    for (;;) {
      forwards_.remove_if([](const PortForward& forward) { return forward.is_done(); });
      further_.remove_if([](const FurtherProcess& each) { return each.is_done(); });
      for (FurtherProcess& each : further_) {
        if (each.has_ended) each.process.close_terminal_when_idle();
      }
      std::vector<pollfd> watched = wanted();
      if (::poll(watched.data(), watched.size(), poll_timeout(deadline)) < 0 && errno != EINTR) throw_errno("wait");
      if (Clock::now() >= deadline) return {TimedOut{}};
      step(std::span{watched}.subspan(2));
      if (watched[0].revents != 0) take_request();
      if (ending_signal_ != 0) return {Ended{W_EXITCODE(0, ending_signal_)}};
      if (const std::optional<int> status = watched[1].revents != 0 ? reap() : std::nullopt) return end(*status);
    }
  }

 private:
  std::vector<pollfd> wanted() const {
    std::vector<pollfd> watched{{channel_.fd(), POLLIN, 0}, {children_.get(), POLLIN, 0}};
    const auto add = [&](const auto& events) { watched.insert(watched.end(), events.begin(), events.end()); };
    if (main_) add(main_->wanted());
    for (const PortForward& forward : forwards_) add(forward.wanted());
    for (const FurtherProcess& each : further_) {
      add(each.process.wanted());
      watched.push_back({each.channel.fd(), POLLIN, 0});
    }
    add(host_ports_.wanted());
    return watched;
  }

  // `events` are in the order of wanted().
  void step(std::span<const pollfd> events) {
    if (main_) {
      main_->step(events.first<3>());
      events = events.subspan(3);
    }
    for (PortForward& forward : forwards_) {
      if ((events[0].revents | events[1].revents) != 0) forward.step(events[0]);
      events = events.subspan(2);
    }
    for (FurtherProcess& each : further_) {
      each.process.step(events.first<3>());
      if (events[3].revents != 0) take_request_for(each);
      events = events.subspan(4);
    }
    host_ports_.step(events);
  }

  void report(const Report& message) const {
    if (!channel_.send<Report>(message)) throw Error("Postern is gone");
  }

  void take_request() {
    std::optional<Request> request = channel_.receive<Request>(no_deadline);
    if (!request) throw Error("Postern is gone");
    if (auto* add = std::get_if<AddProcess>(&*request)) {
      add_process(std::move(*add));
    } else if (auto* dial = std::get_if<Dial>(&*request)) {
      forwards_.emplace_back(std::move(dial->stream), dial->port);
    } else if (std::holds_alternative<Suspend>(*request)) {
      if (!stopped_before_) stopped_before_ = suspend_all();
      report(Suspended{});
    } else if (std::holds_alternative<Resume>(*request)) {
      if (stopped_before_) resume_all(*std::exchange(stopped_before_, std::nullopt), main_ ? main_->pid() : 1);
    } else if (!main_) {
      if (const auto* send = std::get_if<SendSignal>(&*request)) ending_signal_ = send->signal;
    } else if (!pass_to(*main_, *request)) {
      throw Error("received an internal message out of turn");
    }
  }

  // One that cannot be started is no reason to end the others.
  void add_process(AddProcess request) {
    Channel channel{std::move(request.channel)};
    try {
      ChildProcess process{request.process, open_streams(std::move(request.streams), is_contained_),
                           main_ ? ChildProcess::Role::further : ChildProcess::Role::in_session, is_contained_};
      further_.push_back({std::move(process), std::move(channel), request.ends_descendants});
    } catch (const Error& error) {
      static_cast<void>(channel.send<Report>(Exit{Failed{error.what()}}));
    }
  }

  // Once it has been reaped its number may be another's, so it gets no more signals.
  static void take_request_for(FurtherProcess& further) {
    const std::optional<Request> request = further.channel.receive<Request>(no_deadline);
    if (!request) further.channel.close();
    if (!further.has_ended && (!request || !pass_to(further.process, *request))) further.process.signal(SIGKILL);
    if (request && std::holds_alternative<KillTree>(*request)) further.process.kill_descendants();
  }

  // The main process's wait status, if it has ended.
  std::optional<int> reap() {
    take_signal(children_);
    for (int round = 0; round < reaped_per_round; ++round) {
      int status = 0;
      const pid_t pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
      if (pid <= 0) break;
      static_cast<void>(::raise(SIGCHLD));
      const bool is_main = main_ && pid == main_->pid();
      if (WIFSTOPPED(status)) {
        if (is_main && main_->has_terminal() && !stopped_before_) report(Stopped{});
      } else if (is_main) {
        return status;
      } else {
        note_end(pid, status);
      }
    }
    return std::nullopt;
  }

  void note_end(pid_t pid, int status) {
    for (FurtherProcess& each : further_) {
      if (each.has_ended || each.process.pid() != pid) continue;
      each.has_ended = true;
      if (each.ends_descendants) each.process.kill_descendants();
      const Exit exit = each.process.exit_report(status);
      if (each.channel.fd() >= 0) static_cast<void>(each.channel.send<Report>(exit));
    }
  }

  Exit end(int status) {
    if (main_->has_output_left()) {
      ::kill(-1, SIGKILL);  // So that its output comes to an end.
      main_->relay_remaining_output();
    }
    Exit exit = main_->exit_report(status);
    if (auto* ended = std::get_if<Ended>(&exit.cause))
      ended->was_last = ::waitpid(-1, nullptr, WNOHANG | __WALL) < 0 && errno == ECHILD;
    return exit;
  }

  std::optional<ChildProcess> main_;
  int ending_signal_ = 0;
  const Channel& channel_;
  const Fd& children_;
  HostPortRelays& host_ports_;
  bool is_contained_;
  std::list<FurtherProcess> further_;
  std::list<PortForward> forwards_;
  std::optional<std::set<pid_t>>
      stopped_before_;  // While the sandbox is suspended, those that had stopped by themselves.
};

}  // namespace

Exit supervise(std::optional<ChildProcess> main, const Channel& channel, const Fd& children,
               HostPortRelays& host_ports, Deadline deadline, bool is_contained) {
  return Supervision{std::move(main), channel, children, host_ports, is_contained}.run(deadline);
}

}  // namespace postern::init
