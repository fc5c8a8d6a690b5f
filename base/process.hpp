#pragma once

#include <sys/types.h>

#include <functional>

#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"

namespace postern {

// A descriptor for a process. It turns readable when the process ends, and never names another.
Fd open_process(pid_t pid);
void signal_process(const Fd& process, int signal);

// An owned child process. Unless it has been waited for, it is killed and reaped with this object, and the process
// group that it leads is killed too.
class Child {
 public:
  // Runs `body` in a copy of this process, which exits with its result and never returns here.
  static Child fork(const std::function<int()>& body);

  // Takes charge of a child that this process has just started.
  static Child adopt(pid_t pid);

  Child() = default;
  Child(Child&& other) noexcept { *this = std::move(other); }
  Child& operator=(Child&& other) noexcept;
  ~Child();

  pid_t pid() const { return pid_; }
  // These two do nothing within gVisor.
  int ended_fd() const { return process_.get(); }
  void signal(int signal) const { signal_process(process_, signal); }

  // The status as a shell gives it (128+N for signal N), or nothing if the deadline came first.
  std::optional<int> wait(Deadline deadline);

 private:
  void reap();

  pid_t pid_ = 0;
  Fd process_;
  std::optional<int> status_;
};

struct Program {
  std::vector<std::string> arguments;    // The first is the path of the program.
  std::vector<std::string> environment;  // NAME=VALUE. Nothing else is inherited.
  std::vector<int> descriptors;          // These become 0, 1, 2 and so on. All others are closed.
  std::function<void()> prepare{};       // Runs in the child first. If it throws, spawn throws.
};

// Starts a program with default signal handling. Returns once it has been executed, or throws.
Child spawn(const Program& program);

// Renumbers `descriptors` to 0, 1, 2 and so on, and closes all others.
void keep_only_descriptors(std::vector<int> descriptors);

// Unblocks every signal and gives it its default action.
void reset_signals();

// As process 1 of a container, SIGTERM and SIGINT would otherwise do nothing.
void end_on_signals();

// Blocks `signals` in this thread and those it starts, and delivers them through a descriptor.
Fd catch_signals(const std::vector<int>& signals);
int take_signal(const Fd& caught);

// The null-terminated array that exec takes. It points into `strings`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

std::vector<std::string> current_environment();

// Raises it as far as it goes, and returns it.
size_t raise_descriptor_limit();

// A variable of our environment. Empty if it is not set.
std::string variable(const char* name);

}  // namespace postern
