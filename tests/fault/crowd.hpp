#pragma once

#include <sys/resource.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "tests/support/wire.hpp"

// Load, and what a process holds under it.

namespace postern::test {

// Whether this is `tools/test soak`, which does in full what is otherwise sampled.
inline bool is_thorough() { return !variable("POSTERN_THOROUGH").empty(); }

// Threads that each repeat `step` until stop(), for ten minutes at most.
class Crowd {
 public:
  Crowd(size_t size, const std::function<void(size_t member)>& step);
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;
  ~Crowd() { stop(); }

  size_t steps() const { return steps_; }
  void await_steps(size_t more) const;

  // Returns the first Error's message, or "".
  std::string stop();

 private:
  std::atomic<bool> is_stopped_ = false;
  std::atomic<size_t> steps_ = 0;
  std::mutex mutex_;
  std::string failure_;
  std::vector<std::thread> members_;
};

// The descriptors and resident memory of a process.
size_t descriptors_of(pid_t process);
size_t kibibytes_of(pid_t process, const std::string& kind = "RssAnon");

bool runs_clear_all_cgroups();  // Every start of Postern clears what is left over.

// Lowers a soft limit of a process for as long as this lives.
class Squeeze {
 public:
  Squeeze(pid_t process, __rlimit_resource resource, rlim_t limit);
  Squeeze(const Squeeze&) = delete;
  Squeeze& operator=(const Squeeze&) = delete;
  ~Squeeze() { ::prlimit(process_, resource_, &before_, nullptr); }

 private:
  pid_t process_;
  __rlimit_resource resource_;
  rlimit before_{};
};

}  // namespace postern::test
