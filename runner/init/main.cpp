// sandbox-init: process 1 of every sandbox. It is static, so it needs nothing from the sandbox's files.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "runner/init/connect.hpp"
#include "runner/init/landlock.hpp"
#include "runner/init/protocol.hpp"
#include "runner/init/streams.hpp"

namespace postern::init {
namespace {

Message expect(const Channel& channel, std::string_view kind) {
  std::optional<Message> message = channel.receive(no_deadline);
  if (!message || !message->is(kind)) throw Error("Postern did not say " + std::string(kind));
  return std::move(*message);
}

void tell(const Channel& channel, const std::vector<std::string>& words, const std::vector<int>& descriptors = {}) {
  if (!channel.send(words, descriptors)) throw Error("Postern is gone");
}

void lower_limit(__rlimit_resource resource, rlim_t most) {
  rlimit limit{};
  checked(::getrlimit(resource, &limit), "read a resource limit");
  limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
  checked(::setrlimit(resource, &limit), "lower a resource limit");
}

// Confines this process as told, and reports. Returns the workload's ends of its streams.
std::vector<Fd> set_up(const Channel& channel) {
  const Message setup = expect(channel, "setup");
  std::optional<winsize> terminal;
  if (setup.word(1) != "-")
    terminal = winsize{static_cast<uint16_t>(setup.number(1)), static_cast<uint16_t>(setup.number(2)), 0, 0};
  StreamEnds ends = make_streams(terminal, setup.number(3) == 1);
  lower_limit(RLIMIT_NPROC, setup.number(4));  // It holds a fork bomb even where there is no cgroup.
  lower_limit(RLIMIT_CORE, 1);  // Of all sizes, only 1 also keeps a crash from the host's core_pattern program.
  const LandlockState landlock = apply_landlock(std::span{setup.words}.subspan(5));

  std::vector<int> outer;
  for (const Fd& end : ends.outer) outer.push_back(end.get());
  tell(channel,
       {"ready", std::to_string(landlock.abi), std::to_string(landlock.handled_access),
        std::to_string(landlock.scopes), landlock.applied ? "1" : "0"},
       outer);
  return std::move(ends.inner);
}

[[noreturn]] void become_workload(const Message& start, const std::vector<Fd>& streams, const Fd& failure) {
  const auto first_variable = start.words.begin() + 3 + static_cast<ptrdiff_t>(start.number(2));
  const std::vector<std::string> arguments{start.words.begin() + 3, first_variable};
  const std::vector<std::string> variables{first_variable, start.words.end()};
  for (int number = 0; number < 3; ++number) checked(::dup2(streams.at(number).get(), number), "connect a stream");
  checked(::setsid(), "start a session");
  if (::isatty(STDIN_FILENO) == 1) checked(::ioctl(STDIN_FILENO, TIOCSCTTY, 0), "take the terminal");
  checked(::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");

  // When memory runs out, the kernel is to take the workload, not init or anything on the host.
  checked(::prctl(PR_SET_DUMPABLE, 1), "own /proc/self");
  write_setting("/proc/self/oom_score_adj", "1000");
  reset_signals();
  std::vector<char*> environment = c_strings(variables);
  environ = environment.data();  // For its PATH too.
  ::execvp(arguments.at(0).c_str(), c_strings(arguments).data());
  static_cast<void>(write_all(failure.get(), std::to_string(errno)));
  ::_exit(127);
}

// The workload's process id, or 0 if it cannot be executed.
pid_t start_workload(const Channel& channel, const Message& start, std::vector<Fd> streams) {
  Pipe failure = make_pipe();  // Closed by a successful exec.
  const pid_t workload = checked(::fork(), "start the workload");
  if (workload == 0) become_workload(start, streams, failure.write);
  streams.clear();
  failure.write.reset();
  const std::string error = read_up_to(failure.read.get(), 16);
  tell(channel,
       error.empty() ? std::vector<std::string>{"started"} : std::vector<std::string>{"unstartable", error});
  return error.empty() ? workload : 0;
}

// Reaps and forwards signals until the workload ends. The deadline holds even while Postern is stopped.
void supervise(const Channel& channel, const Fd& children, pid_t workload, Deadline deadline) {
  for (;;) {
    std::array<pollfd, 2> watched{{{channel.fd(), POLLIN, 0}, {children.get(), POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), poll_timeout(deadline)) < 0 && errno != EINTR) throw_errno("wait");
    if (Clock::now() >= deadline) return tell(channel, {"timeout"});
    if (watched[0].revents != 0) ::kill(-workload, static_cast<int>(expect(channel, "signal").number(1)));
    if (watched[1].revents == 0) continue;
    take_signal(children);
    // A bounded round, so that no flood of orphans keeps us from the channel.
    for (int round = 0; round < 256; ++round) {
      int status = 0;
      const pid_t ended = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (ended == workload) return tell(channel, {"ended", std::to_string(status)});
      if (ended <= 0) break;
      static_cast<void>(::raise(SIGCHLD));
    }
  }
}

void be_init() {
  if (::getpid() != 1) throw Error("this program is started by Postern, as process 1 of a sandbox");
  // The workload has our user id. This keeps it from our memory and our descriptors.
  checked(::prctl(PR_SET_DUMPABLE, 0), "shield init from tracing");
  checked(::close_range(channel_fd + 1, ~0U, 0), "close inherited descriptors");
  const Channel channel{Fd{channel_fd}};
  const Fd children = catch_signals({SIGCHLD});
  std::vector<Fd> streams = set_up(channel);
  const Message start = expect(channel, "start");
  const Deadline deadline =
      start.number(1) == 0 ? no_deadline : Clock::now() + std::chrono::milliseconds{start.number(1)};
  const pid_t workload = start_workload(channel, start, std::move(streams));
  if (workload != 0) supervise(channel, children, workload, deadline);
}

}  // namespace
}  // namespace postern::init

int main(int count, char** arguments) {
  using namespace postern;
  try {
    if (count == 5 && std::string_view{arguments[1]} == "--connect") {
      init::connect_through_proxy(arguments[2], arguments[3], arguments[4]);
    } else {
      init::be_init();
    }
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(write_all(STDERR_FILENO, std::string("sandbox-init: ") + error.what() + '\n'));
    return 125;
  }
}
