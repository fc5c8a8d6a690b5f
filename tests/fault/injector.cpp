#include "tests/fault/injector.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "tests/fault/crowd.hpp"
#include "tests/support/dice.hpp"

namespace postern::test {
namespace {

// A message that is lost leaves its reader waiting for the set-up's deadline, which the test does not wait for.
constexpr auto stall_time = 3s;
constexpr auto busy_stall_time = 25s;  // For when another process keeps making calls.

size_t fallen_faults = 0;

// What the tests start Postern with, and their workloads.
constexpr std::array<std::string_view, 6> bystanders{"env", "sh", "bash", "cat", "curl", "fault-tests"};

// The kernel never fails these as we would, or they only keep the C library going.
constexpr std::array spared{
    SYS_close,        SYS_exit,           SYS_exit_group,      SYS_futex,           SYS_getpid,  SYS_gettid,
    SYS_getppid,      SYS_getuid,         SYS_geteuid,         SYS_getgid,          SYS_getegid, SYS_umask,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,    SYS_munmap,          SYS_brk,     SYS_wait4,
    SYS_waitid,       SYS_clock_gettime,  SYS_set_tid_address, SYS_restart_syscall, SYS_madvise, SYS_rseq};

// These show that a process exists, and that it goes on, if only by trying something again after a pause.
constexpr std::array signs_of_life{SYS_clock_nanosleep, SYS_flock,   SYS_execve,  SYS_clone,  SYS_read,
                                   SYS_write,           SYS_recvmsg, SYS_sendmsg, SYS_connect};

// For this thread, and what it starts.
Fd intercept_calls(std::optional<int> wanted) {
  std::vector<sock_filter> program{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const auto add = [&](uint32_t call, uint32_t action) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    program.push_back(BPF_STMT(BPF_RET | BPF_K, action));
  };
  for (const uint32_t call : spared) add(call, SECCOMP_RET_ALLOW);
  for (const uint32_t call : signs_of_life) add(call, SECCOMP_RET_USER_NOTIF);
  if (wanted) add(*wanted, SECCOMP_RET_USER_NOTIF);
  program.push_back(BPF_STMT(BPF_RET | BPF_K, wanted ? SECCOMP_RET_ALLOW : SECCOMP_RET_USER_NOTIF));
  const sock_fprog filter{static_cast<uint16_t>(program.size()), program.data()};
  checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
  return Fd{static_cast<int>(
      checked(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter),
              "intercept calls"))};
}

// The process that a thread belongs to.
class Caller {
 public:
  explicit Caller(uint32_t thread) : thread_(thread), status_(read_start<128>("status")) {}

  bool has_argument(std::string_view piece) const {
    const auto line = read_start<1024>("cmdline");
    return std::string_view{line.data(), line.size()}.find(piece) != std::string_view::npos;
  }
  std::string_view program() const { return value_of("Name:\t"); }
  pid_t process() const { return parse_number<pid_t>(value_of("\nTgid:\t")).value_or(0); }

 private:
  template <size_t Size>
  std::array<char, Size> read_start(const char* name) const {
    std::array<char, 48> path{};
    fmt::format_to(path.data(), "/proc/{}/{}", thread_, name);
    std::array<char, Size> text{};
    const Fd file{::open(path.data(), O_RDONLY | O_CLOEXEC)};
    return file && ::read(file.get(), text.data(), Size - 1) > 0 ? text : std::array<char, Size>{};
  }

  std::string_view value_of(std::string_view key) const {
    std::string_view rest = status_.data();
    if (rest.find(key) == std::string_view::npos) return {};
    rest.remove_prefix(rest.find(key) + key.size());
    return take_until(rest, '\n');
  }

  uint32_t thread_;
  std::array<char, 128> status_;
};

// Takes one of a random kind of call, again and again.
std::vector<Fault> shuffled(std::vector<std::vector<Fault>> kinds) {
  Dice dice{5};
  std::vector<Fault> faults;
  while (!kinds.empty()) {
    std::vector<Fault>& kind = kinds[dice.below(kinds.size())];
    std::swap(kind[dice.below(kind.size())], kind.back());
    faults.push_back(kind.back());
    kind.pop_back();
    std::erase_if(kinds, [](const std::vector<Fault>& left) { return left.empty(); });
  }
  return faults;
}

}  // namespace

// Nothing here allocates: a thread that waits for us within fork() holds the allocator's locks.
struct Injector::Trial {
  std::optional<Fault> fault;
  Span span;
  std::array<size_t, 1024> counts{};
  std::array<std::pair<pid_t, Fd>, 512> processes{};  // In the order of their first calls.
  std::array<char, 16> victim{};
  Deadline fault_time = no_deadline;
  Deadline last_call{};
  bool has_workload = false;
  bool has_stalled = false;

  const Fd& note_process(pid_t pid) {
    auto* slot = std::find_if(processes.begin(), processes.end() - 1,
                              [&](const auto& known) { return known.first == pid || known.first == 0; });
    if (slot->first != pid) *slot = {pid, Fd{static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))}};
    return slot->second;
  }

  void kill_all() const {
    for (const auto& [pid, process] : processes) {
      if (process) signal_process(process, SIGKILL);
    }
  }

  void end_if_stalled() {
    const Deadline now = Clock::now();
    if (fault_time == no_deadline || (now < last_call + stall_time && now < fault_time + busy_stall_time)) return;
    has_stalled = true;
    kill_all();
  }

  // The error that the call gets, or zero.
  int judge(const seccomp_notif& notice) {
    const int call = notice.data.nr;
    if (call != SYS_epoll_wait && call != SYS_timerfd_settime) last_call = Clock::now();  // The proxy ticks on.
    if (has_workload && span == Span::set_up) return 0;
    const Caller caller{notice.pid};
    if (caller.process() == 0 || caller.process() == ::getpid() ||
        std::ranges::count(bystanders, caller.program()) != 0)
      return 0;
    const Fd& process = note_process(caller.process());
    has_workload |= call == SYS_execve && caller.program() == "init";
    if (fault && !fault->argument.empty() && !caller.has_argument(fault->argument)) return 0;
    const size_t occurrence = counts.at(call)++;
    if (!fault || fault->call != call || fault->occurrence != occurrence) return 0;
    caller.program().copy(victim.data(), victim.size() - 1);
    fault_time = Clock::now();
    switch (fault->effect) {
      case Fault::Effect::error: return fault->error;
      case Fault::Effect::kill_caller: signal_process(process, SIGKILL); break;
      case Fault::Effect::kill_first_process: signal_process(processes[0].second, SIGKILL); break;
      case Fault::Effect::kill_all: kill_all(); break;
    }
    return 0;
  }
};

struct Injector::State {
  std::mutex mutex;  // The filtered thread makes no call while it holds this.
  Trial* trial = nullptr;

  void set_trial(Trial* next) {
    const std::lock_guard lock{mutex};
    trial = next;
  }

  // False once no process is left under the filter.
  bool answer_next(const Fd& calls) {
    pollfd watched{calls.get(), POLLIN, 0};
    seccomp_notif call{};
    const bool has_call = ::poll(&watched, 1, 5) == 1 && (watched.revents & POLLIN) != 0 &&
                          ::ioctl(calls.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) == 0;
    const std::lock_guard lock{mutex};
    const int error = has_call && trial != nullptr ? trial->judge(call) : 0;
    if (trial != nullptr) trial->end_if_stalled();
    seccomp_notif_resp answer{call.id, 0, -error, error == 0 ? uint32_t{SECCOMP_USER_NOTIF_FLAG_CONTINUE} : 0};
    if (has_call) ::ioctl(calls.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
    return (watched.revents & POLLHUP) == 0;
  }
};

void Injector::intercept(const std::function<void(Injector&)>& body, std::optional<int> only_call) {
  State state;
  std::promise<Fd> intercepted;
  std::future<Fd> handed_over = intercepted.get_future();
  std::atomic<bool> has_ended = false;
  std::future<void> done = std::async(std::launch::async, [&] {
    const std::shared_ptr<void> ending{nullptr, [&](void* /*nothing*/) { has_ended = true; }};
    try {
      intercepted.set_value(intercept_calls(only_call));
    } catch (const Error&) {
      intercepted.set_exception(std::current_exception());
      throw;
    }
    Injector injector{state};
    body(injector);
  });
  Fd calls = handed_over.get();
  while (!has_ended) state.answer_next(calls);
  // The helpers of a killed run may still be ending. Without us each of their calls fails, and Asio tries for ever.
  for (const Deadline give_up = Clock::now() + stall_time; state.answer_next(calls) && Clock::now() < give_up;) {
  }
  calls.reset();
  done.get();
}

Injected Injector::during(const std::optional<Fault>& fault, Span span, const std::function<Ran()>& step) {
  Trial trial{fault, span};
  Injected injected;
  state_.set_trial(&trial);
  try {
    injected.ran = step();
  } catch (...) {
    state_.set_trial(nullptr);
    throw;
  }
  state_.set_trial(nullptr);
  for (size_t call = 0; call < trial.counts.size(); ++call) {
    if (trial.counts.at(call) > 0) injected.calls[static_cast<int>(call)] = trial.counts.at(call);
  }
  injected.victim = trial.victim.data();
  fallen_faults += injected.victim.empty() ? 0 : 1;
  injected.has_stalled = trial.has_stalled;
  return injected;
}

std::string Injected::describe(const Fault& fault) const {
  const std::array<std::string, 4> effects{"gave " + std::to_string(fault.error), "killed it",
                                           "killed the first process", "killed all"};
  return fmt::format("call {} number {} of {} {} {}{}; status {}: {}", fault.call, fault.occurrence, victim,
                     fault.argument, effects.at(static_cast<size_t>(fault.effect)),
                     has_stalled ? ", and stalled" : "", ran.status, ran.err);
}

Injected inject(const std::optional<Fault>& fault, Span span, const std::function<Ran()>& step) {
  Injected injected;
  Injector::intercept([&](Injector& injector) { injected = injector.during(fault, span, step); },
                      fault ? std::optional{fault->call} : std::nullopt);
  return injected;
}

Injected run_with_fault(const Strings& arguments, const std::optional<Fault>& fault, const Strings& variables,
                        Span span) {
  return inject(fault, span, [&] { return run_postern(arguments, variables); });
}

std::vector<Fault> errors_in(const CallCounts& calls) {
  std::vector<std::vector<Fault>> kinds;
  for (const auto& [call, count] : calls) {
    kinds.emplace_back();
    for (size_t occurrence = 0; occurrence < count; ++occurrence)
      kinds.back().push_back({call, occurrence, occurrence % 2 == 0 ? ENOMEM : EPERM});
  }
  return shuffled(std::move(kinds));
}

std::vector<Fault> kills_in(const CallCounts& calls, const std::vector<Fault::Effect>& effects) {
  std::vector<std::vector<Fault>> kinds;
  for (const auto& [call, count] : calls) {
    kinds.emplace_back();
    for (size_t occurrence = 0; occurrence < count; ++occurrence) {
      for (const Fault::Effect effect : effects) kinds.back().push_back({call, occurrence, 0, effect});
    }
  }
  return shuffled(std::move(kinds));
}

void try_each(const std::vector<Fault>& faults, size_t sample, const std::function<void(const Fault&)>& try_fault) {
  const std::optional<int> seconds = parse_number<int>(variable("POSTERN_FAULT_SECONDS"));
  const Deadline end = seconds ? Clock::now() + *seconds * 1s : no_deadline;
  fallen_faults = 0;
  size_t tried = 0;
  // How often a call is made can depend on timing, so a run may never come to its fault.
  const auto wants_more = [&] { return is_thorough() || (fallen_faults < sample && tried < 20 * sample); };
  for (; tried < faults.size() && wants_more() && Clock::now() < end; ++tried) try_fault(faults[tried]);
  CHECK(fallen_faults > 0);
  MESSAGE("tried ", tried, " of ", faults.size(), " faults, and came to the call in ", fallen_faults);
}

}  // namespace postern::test
