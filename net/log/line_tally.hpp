#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "base/hash.hpp"

namespace postern {

// What has become of one owner's lines in a log that several share. Any thread may call it.
class LineTally {
 public:
  struct Sum {
    uint64_t written = 0;
    uint64_t lost = 0;   // Dropped, or not written yet.
    std::string sha256;  // Of those that were written, in the order of the file.
  };

  void note_offered();
  void note_dropped();
  void note_written(std::string_view line);

  bool has_lines_waiting() const;
  Sum sum() const;

 private:
  mutable std::mutex mutex_;
  uint64_t offered_ = 0;
  uint64_t dropped_ = 0;
  uint64_t written_ = 0;
  Sha256 digest_;
};

}  // namespace postern
