#pragma once

#include <poll.h>

#include <array>
#include <functional>
#include <string>

#include "base/fd.hpp"

namespace postern {

// Copies bytes both ways between two descriptors, for a caller's poll loop. It makes them non-blocking.
class Relay {
 public:
  using Events = std::array<pollfd, 2>;
  using Filter = std::function<void(std::string& bytes)>;  // May change what was read, or throw.

  // What `far` sends decides the end: the relay is done once all of that has been passed on, and its
  // owner then closes `near`.
  Relay(Fd near, Fd far);

  // Bytes that were read before the relay began.
  void send_first(std::string to_near, std::string to_far);

  void filter(Filter from_near, Filter from_far);

  Events wanted() const;
  bool await(Deadline deadline) const;  // Polls for those. False at the deadline.
  void step();                          // Does what can be done without waiting.

  bool near_has_ended() const { return flows_[0].has_ended; }
  bool is_done() const { return flows_[1].has_ended && flows_[1].pending.empty(); }

 private:
  struct Flow {
    std::string pending;
    bool has_ended = false;
    Filter filter;

    void move(const Fd& from, const Fd& to);
  };

  std::array<Fd, 2> ends_;
  std::array<Flow, 2> flows_;  // From each end to the other.
};

}  // namespace postern
