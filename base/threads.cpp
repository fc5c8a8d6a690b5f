#include "base/threads.hpp"

#include <unistd.h>

#include <system_error>

#include "base/failure_text.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace postern {

Threads::~Threads() {
  std::unique_lock lock{mutex_};
  ended_.wait(lock, [&] { return running_ == 0; });
}

bool Threads::start(std::function<void()> job) {
  const std::lock_guard lock{mutex_};
  if (running_ == most_) return false;
  try {
    std::thread{[this, job = std::move(job)]() mutable {
      try {
        std::exchange(job, nullptr)();
      } catch (const std::exception& error) {
        static_cast<void>(write_all(STDERR_FILENO, "postern: " + printable(failure_text(error)) + '\n'));
      }
      const std::lock_guard ending{mutex_};
      --running_;
      ended_.notify_all();
    }}.detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++running_;
  return true;
}

}  // namespace postern
