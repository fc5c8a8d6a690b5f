#pragma once

#include <mutex>

#include "service/protocol/messages.hpp"
#include "service/supervisor/wakeup.hpp"

namespace postern {

// What callers have sent to a run, until the run's own thread takes it. Any thread may call this.
class RunInbox {
 public:
  static constexpr size_t max_input_bytes = size_t{256} << 10;
  static constexpr size_t max_signals = 64;

  explicit RunInbox(const Job& job)
      : takes_input_(job.keeps_input_open()), has_terminal_(job.terminal.has_value()) {}

  // If there is no room, this takes nothing, and gives a descriptor that turns readable when there may be. Throws a
  // Refusal if the run cannot take such a thing.
  Fd post(const RunControl& control);

  struct Contents {
    std::string input;
    bool ends_input = false;
    std::vector<int> signals;
    std::optional<winsize> size;
  };

  int fd() const { return posted_.get(); }  // Readable after a post, until take().
  Contents take(bool with_input);

  // The run has stopped reading.
  void refuse_input();

 private:
  std::mutex mutex_;
  bool takes_input_;
  bool has_terminal_;
  bool is_posted_ = false;
  Contents contents_;
  Fd posted_ = make_event();
  Wakeup room_;
};

}  // namespace postern
