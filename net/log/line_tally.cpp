#include "net/log/line_tally.hpp"

namespace postern {

void LineTally::note_offered() {
  const std::lock_guard lock{mutex_};
  ++offered_;
}

void LineTally::note_dropped() {
  const std::lock_guard lock{mutex_};
  ++dropped_;
}

void LineTally::note_written(std::string_view line) {
  const std::lock_guard lock{mutex_};
  ++written_;
  digest_.add(line);
}

bool LineTally::has_lines_waiting() const {
  const std::lock_guard lock{mutex_};
  return offered_ > written_ + dropped_;
}

LineTally::Sum LineTally::sum() const {
  const std::lock_guard lock{mutex_};
  return {written_, offered_ - written_, digest_.digest()};
}

}  // namespace postern
