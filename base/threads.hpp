#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace postern {

// Up to a stated number of threads, each with one job. The destructor waits for them.
class Threads {
 public:
  explicit Threads(size_t most) : most_(most) {}
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  // False, and the job is dropped, if there is no room. What a job throws is written to standard error.
  bool start(std::function<void()> job);

 private:
  size_t most_;
  std::mutex mutex_;
  std::condition_variable ended_;
  size_t running_ = 0;
};

}  // namespace postern
