#include "runner/inside/init/process_tree.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/init/confine.hpp"

namespace postern::init {
namespace {

constexpr __rlimit_resource marker = RLIMIT_RSS;
constexpr std::chrono::seconds kill_timeout{5};

constexpr uint32_t word_of_argument(size_t index, size_t half) {
  return static_cast<uint32_t>(offsetof(seccomp_data, args) + index * sizeof(uint64_t) + half * sizeof(uint32_t));
}

// The sandbox's other programs kill a call of a foreign architecture.
void ignore_changes_of_marker() {
  constexpr uint16_t load = BPF_LD | BPF_W | BPF_ABS;
  constexpr uint16_t equals = BPF_JMP | BPF_JEQ | BPF_K;
  std::array<sock_filter, 13> code{{
      BPF_STMT(load, offsetof(seccomp_data, nr)),
      BPF_JUMP(equals, SYS_setrlimit, 0, 2),
      BPF_STMT(load, word_of_argument(0, 0)),
      BPF_JUMP(equals, marker, 7, 8),
      BPF_JUMP(equals, SYS_prlimit64, 0, 7),
      BPF_STMT(load, word_of_argument(1, 0)),
      BPF_JUMP(equals, marker, 0, 5),
      BPF_STMT(load, word_of_argument(2, 0)),  // Without a new limit, it only reads.
      BPF_JUMP(equals, 0, 0, 2),
      BPF_STMT(load, word_of_argument(2, 1)),
      BPF_JUMP(equals, 0, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  checked(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "protect the mark of a command");
}

bool is_dead(pid_t process) {
  const Fd file{::open(("/proc/" + std::to_string(process) + "/status").c_str(), O_RDONLY | O_CLOEXEC)};
  return !file || read_up_to(file.get(), 256).find("\nState:\tZ") != std::string::npos;
}

rlim_t next_mark() {
  static rlim_t issued = 0;
  rlimit own{};
  checked(::getrlimit(marker, &own), "read a resource limit");
  return std::min(own.rlim_max, rlim_t{1} << 62) - ++issued;
}

}  // namespace

ProcessTree::ProcessTree() : mark_(next_mark()) {}

void ProcessTree::enter() const {
  const rlimit mark{mark_, mark_};
  checked(::setrlimit(marker, &mark), "mark a command");
  ignore_changes_of_marker();
}

// It looks again until it finds nothing new, since a process may fork and exit in a loop. Under gVisor, a fork that
// has begun is finished even after the kill.
void ProcessTree::kill() const {
  std::set<pid_t> seen;
  std::vector<pid_t> dying;
  for (const Deadline give_up = Clock::now() + kill_timeout; Clock::now() < give_up;) {
    std::erase_if(dying, [](pid_t process) { return !kernel_is_gvisor() || is_dead(process); });
    bool may_have_missed_one = !dying.empty();
    if (may_have_missed_one) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    for (const std::string& name : list_folder("/proc")) {
      const pid_t process = parse_number<pid_t>(name).value_or(0);
      if (process <= 1 || !seen.insert(process).second) continue;
      rlimit limit{};
      const bool is_gone = ::prlimit(process, marker, nullptr, &limit) != 0;
      may_have_missed_one |= is_gone || limit.rlim_max == mark_;
      if (!is_gone && limit.rlim_max == mark_ && ::kill(process, SIGKILL) == 0) dying.push_back(process);
    }
    if (!may_have_missed_one) return;
  }
}

}  // namespace postern::init
