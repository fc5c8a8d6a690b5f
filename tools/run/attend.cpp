#include "tools/run/attend.hpp"

#include <poll.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/process.hpp"
#include "tools/run/stdio.hpp"

namespace postern {
namespace {

bool asks_to_stop(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

// A signal, or 0 if `fd` or one of `others` turned readable, or the deadline came.
int next_signal(const Fd& signals, int fd, Deadline deadline, const std::vector<int>& others = {}) {
  std::vector<pollfd> watched{{signals.get(), POLLIN, 0}, {fd, POLLIN, 0}};
  for (const int other : others) watched.push_back({other, POLLIN, 0});
  while (::poll(watched.data(), watched.size(), poll_timeout(deadline)) < 0) {
    if (errno != EINTR) throw_errno("wait for the run");
  }
  return watched[0].revents != 0 ? take_signal(signals) : 0;
}

}  // namespace

Fd catch_run_signals() {
  std::vector<int> signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGCONT};
  // Under nohup, a hangup is to be ignored.
  if (struct sigaction inherited{};
      ::sigaction(SIGHUP, nullptr, &inherited) == 0 && inherited.sa_handler == SIG_IGN)
    std::erase(signals, SIGHUP);
  return catch_signals(signals);
}

RunResult attend(Sandbox& sandbox, const std::optional<StdioPlan>& plan, const Fd& signals,
                 std::vector<int> stops) {
  const StdioRelay relay{sandbox, plan};
  std::optional<RunResult> result;
  Deadline give_up = no_deadline;
  while (!result) {
    const int signal = next_signal(signals, sandbox.attention_fd(), no_deadline, stops);
    if (is_any_readable(stops)) {
      stops.clear();
      sandbox.cancel(Clock::now());
    }
    if (signal == SIGWINCH || signal == SIGCONT) {
      relay.follow_terminal();
    } else if (signal != 0) {
      sandbox.signal(signal);
    }
    if (asks_to_stop(signal)) {
      const bool is_repeated = give_up != no_deadline;
      give_up = Clock::now() + grace_time;
      sandbox.cancel(is_repeated && signal == SIGINT ? Clock::now() : give_up);
    }
    result = sandbox.wait(Clock::now());
  }

  // A slow reader gets all the output, unless we have been told to stop.
  if (give_up != no_deadline) give_up = Clock::now() + std::chrono::seconds{1};
  for (int signal = -1; signal != 0 && !asks_to_stop(signal);)
    signal = next_signal(signals, relay.drained_fd(), give_up);
  if (const auto problem = relay.lost_output(); problem && !result->error) {
    result->error = {"output_lost", "cannot write the workload's output: " + *problem};
    result->exit_code = 125;
  }
  return *result;
}

}  // namespace postern
