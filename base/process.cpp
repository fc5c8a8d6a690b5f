#include "base/process.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/failure_text.hpp"

namespace postern {
namespace {

constexpr int failure_status = 125;
constexpr std::chrono::minutes exec_time{1};

// For gVisor, which has no process descriptors.
bool poll_for_end(pid_t child, Deadline deadline) {
  for (siginfo_t ended{}; ::waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;) {
    if (Clock::now() >= deadline) return false;
    ::usleep(2000);
  }
  return true;
}

}  // namespace

Fd open_process(pid_t pid) {
  return Fd{static_cast<int>(checked(::syscall(SYS_pidfd_open, pid, 0), "open a process descriptor"))};
}

void signal_process(const Fd& process, int signal) {
  ::syscall(SYS_pidfd_send_signal, process.get(), signal, nullptr, 0);  // Fails only if it is gone.
}

Child Child::fork(const std::function<int()>& body) {
  const pid_t pid = checked(::fork(), "start a process");
  if (pid == 0) {
    int status = failure_status;
    try {
      status = body();
    } catch (const std::exception& error) {
      static_cast<void>(write_all(STDERR_FILENO, std::string("postern: ") + failure_text(error) + "\n"));
    }
    ::_exit(status);
  }
  return adopt(pid);
}

Child Child::adopt(pid_t pid) {
  Child child;
  child.pid_ = pid;
  try {
    child.process_ = open_process(pid);
  } catch (const SystemError& error) {
    if (error.number() != ENOSYS) throw;
  }
  return child;
}

Child& Child::operator=(Child&& other) noexcept {
  std::swap(pid_, other.pid_);
  std::swap(process_, other.process_);
  std::swap(status_, other.status_);
  return *this;
}

Child::~Child() {
  if (pid_ <= 0 || status_) return;
  // Bubblewrap's own child waits for ever if bubblewrap ends just after starting it.
  ::kill(-pid_, SIGKILL);
  if (::kill(pid_, SIGKILL) == 0) reap();
}

void Child::reap() {
  int status = W_EXITCODE(failure_status, 0);
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::optional<int> Child::wait(Deadline deadline) {
  if (!status_ && (process_ ? wait_readable(process_.get(), deadline) : poll_for_end(pid_, deadline))) reap();
  return status_;
}

Child spawn(const Program& program) {
  const std::vector<char*> arguments = c_strings(program.arguments);
  const std::vector<char*> environment = c_strings(program.environment);
  Pipe failure = make_pipe();  // Closed by a successful exec; otherwise it carries the error.
  Child child = Child::fork([&] {
    // Numbered above every descriptor's new place, so that renumbering cannot overwrite it midway.
    const auto count = static_cast<int>(program.descriptors.size());
    int report = failure.write.get();
    try {
      report = checked(::fcntl(report, F_DUPFD_CLOEXEC, count + 1), "duplicate a descriptor");
      if (program.prepare) program.prepare();
      std::vector<int> kept = program.descriptors;
      kept.push_back(report);
      keep_only_descriptors(kept);
      report = count;
      checked(::fcntl(report, F_SETFD, FD_CLOEXEC), "mark a descriptor");
      reset_signals();
      ::execve(arguments[0], arguments.data(), environment.data());
      throw_errno("execute", arguments[0]);
    } catch (const std::exception& error) {
      static_cast<void>(write_all(report, failure_text(error)));
    }
    return failure_status;
  });
  failure.write.reset();
  if (!wait_readable(failure.read.get(), Clock::now() + exec_time))
    throw Error("cannot start " + program.arguments[0] + " within a minute; does a filesystem hang?");
  const std::string error = read_up_to(failure.read.get(), 4096);
  if (!error.empty()) throw Error(error);
  return child;
}

void keep_only_descriptors(std::vector<int> descriptors) {
  const auto count = static_cast<int>(descriptors.size());
  for (int& fd : descriptors) fd = checked(::fcntl(fd, F_DUPFD_CLOEXEC, count), "duplicate a descriptor");
  int number = 0;
  for (const int fd : descriptors) checked(::dup2(fd, number++), "renumber a descriptor");
  checked(::close_range(static_cast<unsigned>(count), last_descriptor, 0), "close inherited descriptors");
}

void reset_signals() {
  for (int signal = 1; signal < NSIG; ++signal) static_cast<void>(::signal(signal, SIG_DFL));
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

void end_on_signals() {
  if (::getpid() != 1) return;
  for (const int signal : {SIGTERM, SIGINT})
    static_cast<void>(std::signal(signal, [](int number) { ::_exit(128 + number); }));
}

Fd catch_signals(const std::vector<int>& signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return Fd{checked(::signalfd(-1, &set, SFD_CLOEXEC), "catch signals")};
}

int take_signal(const Fd& caught) {
  signalfd_siginfo info{};
  checked(::read(caught.get(), &info, sizeof info), "read a signal");
  return static_cast<int>(info.ssi_signo);
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

size_t raise_descriptor_limit() {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace postern
