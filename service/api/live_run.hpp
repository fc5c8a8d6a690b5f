#pragma once

#include "service/api/call.hpp"

// Reading from a run and writing to it while it goes on. No wait here holds a thread of the supervisor's, and each
// throws PeerGone if the caller hangs up.

namespace postern {

// A position in a run's output.
class OutputCursor {
 public:
  OutputCursor(const Call& call, std::string id, uint64_t from) : call_(call), id_(std::move(id)), offset_(from) {}

  // What comes next. If that is nothing yet, it waits until `deadline` at most.
  Awaitable<OutputBatch> next(Deadline deadline);

  uint64_t offset() const { return offset_; }
  bool is_at_end() const { return is_at_end_; }  // Of a run that has ended.

  // The run's result, once it is.
  Awaitable<boost::json::object> result();

 private:
  const Call& call_;
  std::string id_;
  uint64_t offset_;
  Deadline not_before_{};
  bool is_at_end_ = false;
};

// Waits for as long as the run takes no more.
Awaitable<void> control_run(const Call& call, std::string id, RunControl control);

// Sends a run's output as events, from where the query says. `begin` is called once the run is found.
struct EventSink {
  std::function<Awaitable<void>()> begin;
  std::function<Awaitable<void>(std::string_view line)> write;
};
Awaitable<void> send_output_events(const Call& call, bool follows, EventSink sink);

}  // namespace postern
