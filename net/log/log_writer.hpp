#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "base/fd.hpp"

namespace postern {

class LineTally;

// Writes lines from a thread of its own, so that a slow or full log never holds anyone up.
//
// Lines wait in a bounded queue, and a failed write is tried again. Lines that find the queue full are
// dropped and counted, and the log gets a line that says how many, where they would have stood.
class LogWriter {
 public:
  static constexpr size_t default_queue_bytes = size_t{16} << 20;
  static constexpr std::chrono::seconds flush_time{2};

  struct Options {
    std::string path{};  // Opened again on reopen(), and when the file is replaced or deleted. May be empty.
    std::function<std::string(uint64_t lost)> gap_line;
    std::function<void(const std::string&)> complain = [](const std::string&) {};  // From any thread.
    size_t queue_bytes = default_queue_bytes;
  };

  LogWriter(Fd file, Options options);
  LogWriter(const LogWriter&) = delete;
  LogWriter& operator=(const LogWriter&) = delete;
  // Waits up to flush_time for the queue to empty, and complains of what is left.
  ~LogWriter();

  // From any thread. `line` ends in a line feed. A `tally` is told what becomes of it.
  void write(std::string_view line, const std::shared_ptr<LineTally>& tally = nullptr);
  void reopen();

  uint64_t lost() const;
  bool is_failing() const;  // Writes fail, or the file that the path now names cannot be opened.

 private:
  struct State;
  std::shared_ptr<State> state_;  // Shared, since the thread may be stuck in a write when we leave.
  std::thread thread_;
};

// Postern's own messages on standard error, which like the audit log must never block anyone.
class MessageLog {
 public:
  MessageLog();
  void say(const std::string& message) { writer_.write("postern: " + message + '\n'); }

 private:
  LogWriter writer_;
};

// Opens a log for appending. "-" is standard output.
Fd open_log(const std::string& path);

}  // namespace postern
