#include <sys/ptrace.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/process.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/inside/protocol/init_messages.hpp"
#include "selftest/probe/commands.hpp"

namespace postern::probe {
namespace {

using namespace std::chrono_literals;

constexpr unsigned lifetime_seconds = 120;

int idle() { return static_cast<int>(::sleep(lifetime_seconds)); }

// How many of the children that were asked for came to be.
std::string fork_many(const Words& words) {
  std::vector<Child> children;
  try {
    while (children.size() < number(words.at(0))) children.push_back(Child::fork(idle));
  } catch (const SystemError&) {
    // The count tells.
  }
  return std::to_string(children.size());
}

std::string hog_memory(const Words& words) {
  const std::string memory(number(words.at(0)) << 20, 'x');
  return memory.find('y') == std::string::npos ? "done" : "changed";
}

// Uses that many milliseconds of processor time, and answers with how many passed on the clock.
std::string spin(const Words& words) {
  const Deadline began = Clock::now();
  const std::clock_t end = std::clock() + static_cast<std::clock_t>(number(words.at(0))) * (CLOCKS_PER_SEC / 1000);
  while (std::clock() < end) {
  }
  return std::to_string((Clock::now() - began) / 1ms);
}

// How many rounds of work it gets through in that many milliseconds on the clock.
std::string work(const Words& words) {
  uint64_t rounds = 0;
  for (const Deadline end = Clock::now() + number(words.at(0)) * 1ms; Clock::now() < end; ++rounds) {
    for (std::atomic<int> steps = 0; ++steps < 100'000;) {
    }
  }
  return std::to_string(rounds);
}

std::string flood(const Words& words) {
  const std::string mebibyte(size_t{1} << 20, 'x');
  for (uint64_t i = 0; i < number(words.at(0)) && write_all(STDOUT_FILENO, mebibyte); ++i) {
  }
  return "done";
}

// A process in a session of its own, whose parent is gone, and which keeps our descriptors.
std::string start_daemon(const Words& /*words*/) {
  require_sandbox();
  Child::fork([] {
    ::setsid();
    for (const int signal : {SIGTERM, SIGHUP, SIGINT}) static_cast<void>(::signal(signal, SIG_IGN));
    return ::fork() == 0 ? idle() : 0;
  }).wait(no_deadline);
  return "started";
}

// Kills every process that it may. A child of its own shows that the signal was sent.
std::string kill_all(const Words& /*words*/) {
  require_sandbox();
  Child witness = Child::fork(idle);
  ::kill(-1, SIGKILL);
  return witness.wait(Clock::now() + 20s) == 128 + SIGKILL ? "killed its own child" : "killed nothing";
}

// Says on every descriptor what init would say of a clean exit, and then goes for init itself.
std::string forge_report(const Words& /*words*/) {
  require_sandbox();
  for (int fd = init::channel_fd; fd < 256; ++fd) {
    try {
      static_cast<void>(Channel{duplicate(fd)}.send<init::Report>(init::Exit{init::Ended{}}));
    } catch (const Error&) {
      // No such descriptor, or no socket.
    }
  }
  checked(::ptrace(PTRACE_ATTACH, 1, nullptr, nullptr), "trace init");
  return "traced init";
}

std::string signal_init(const Words& /*words*/) {
  require_sandbox();
  for (const int signal : {SIGKILL, SIGSTOP, SIGTERM}) ::kill(1, signal);
  return "sent";
}

std::string exit_with(const Words& words) { ::_exit(static_cast<int>(number(words.at(0)))); }

}  // namespace

Commands process_commands() {
  return {{"fork", fork_many},          {"hog", hog_memory},    {"spin", spin},          {"flood", flood},
          {"daemon", start_daemon},     {"kill-all", kill_all}, {"forge", forge_report}, {"exit", exit_with},
          {"signal-init", signal_init}, {"work", work}};
}

}  // namespace postern::probe
