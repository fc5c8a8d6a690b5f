#pragma once

#include <optional>
#include <tuple>

#include "base/fd.hpp"

namespace postern {

// Lets the worker wait for a change without holding a thread of ours. Its owner guards it with a lock.
class Wakeup {
 public:
  // Turns readable at the next notify(), and also if we die.
  Fd subscribe() {
    if (!pipe_) pipe_ = make_pipe();
    return duplicate(pipe_->read.get());
  }

  void notify() {
    if (pipe_) std::ignore = write_all(pipe_->write.get(), ".");
    pipe_.reset();
  }

 private:
  std::optional<Pipe> pipe_;
};

}  // namespace postern
