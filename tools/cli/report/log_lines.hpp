#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace postern {

struct LogLine {
  static constexpr size_t max_bytes = size_t{1} << 20;

  std::string_view text;  // Without white space at its ends. Empty only if it is too long.
  uint64_t number = 0;
  bool is_too_long = false;
};
using TakeLine = std::function<void(const LogLine&)>;

// Cuts bytes into lines, and holds at most one. Blank lines are passed over. A zero byte ends a line too, since a
// crash or a truncation can leave a run of them before the next record.
class LineSplitter {
 public:
  explicit LineSplitter(TakeLine take) : take_(std::move(take)) {}

  void feed(std::string_view bytes);
  void finish() { end_line(); }

 private:
  void end_line();

  TakeLine take_;
  std::string line_;
  uint64_t number_ = 1;
  bool is_too_long_ = false;
};

// Reads a log of any length, which may be compressed with gzip, or be in UTF-16. "-" is standard input. Returns
// false if its compressed data is cut short or damaged, after the lines before that. Throws if it cannot be read.
[[nodiscard]] bool read_log_lines(const std::string& path, const TakeLine& take);

}  // namespace postern
