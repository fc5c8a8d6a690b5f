#pragma once

#include <deque>
#include <mutex>

#include "service/protocol/messages.hpp"
#include "service/supervisor/wakeup.hpp"

namespace postern {

// The latest output of a run, in its order. An offset counts the bytes of both streams since the start. It never
// waits for a reader: one that falls behind finds a gap. Any thread may call this.
class OutputLog {
 public:
  explicit OutputLog(size_t most_bytes) : most_bytes_(most_bytes) {}

  void append(bool is_errors, std::string_view bytes);
  void close();
  void forget();

  // Throws a Refusal if `from` lies beyond the end.
  OutputBatch read(uint64_t from);
  size_t memory_bytes();

 private:
  struct Piece {
    uint64_t offset;
    OutputPiece content;
  };

  size_t held_bytes() const;

  size_t most_bytes_;
  std::mutex mutex_;
  std::deque<Piece> pieces_;
  uint64_t end_ = 0;
  bool is_closed_ = false;
  Wakeup changed_;
};

}  // namespace postern
