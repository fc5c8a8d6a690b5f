#pragma once

#include <array>

#include "net/io/async.hpp"
#include "service/protocol/messages.hpp"

namespace postern {

// A run's output and errors, as the supervisor has handed them over.
class OutputStreams {
 public:
  struct Piece {
    bool is_errors = false;
    std::string bytes;  // None if that stream has ended.
  };

  OutputStreams(const Executor& executor, RunStreams streams);

  bool have_ended() const { return !streams_[0] && !streams_[1]; }

  // Waits for either. They take turns, so that neither starves. Nothing at the deadline.
  Awaitable<std::optional<Piece>> next(Deadline deadline = no_deadline);

  void abandon();  // Ends both, and a wait for them.

 private:
  std::array<Fd, 2> streams_;
  EventSet events_;
  Descriptor watched_;
  Alarm timeout_;
  size_t last_ = 0;
};

// Writes to a run's input. False once the run has stopped reading.
Awaitable<bool> write_input(Descriptor& input, std::string bytes);

}  // namespace postern
