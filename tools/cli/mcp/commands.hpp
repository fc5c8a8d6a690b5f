#pragma once

#include <deque>
#include <mutex>

#include "runner/spec/launcher.hpp"

namespace postern::mcp {

// The start and the end of a stream.
class BoundedText {
 public:
  explicit BoundedText(size_t most_bytes) : half_(most_bytes / 2) {}

  void add(std::string_view bytes);
  bool is_cut() const { return size_ > 2 * half_; }
  std::string text() const;  // With a line in the place of what is left out.

 private:
  size_t half_;
  uint64_t size_ = 0;
  std::string start_;
  std::string end_;
};

struct Command {
  std::vector<std::string> words;
  std::string input;
  std::chrono::seconds timeout;
  size_t most_bytes;  // Of each stream.
  bool ends_when_cut = false;
};

struct Ran {
  BoundedText output;
  BoundedText errors;
  RunResult result{};
  bool has_timed_out = false;
  bool has_left_streams_open = false;  // Something goes on in the background.
};

// Runs commands in a sandbox, side by side. Any thread may call this.
class Commands {
 public:
  static constexpr size_t max_background_streams = 512;

  // `usual` has the variables and the folder of every command. `attestation` may be null.
  Commands(Sandbox& sandbox, ProcessSpec usual, Attestation* attestation)
      : sandbox_(sandbox), usual_(std::move(usual)), attestation_(attestation) {}

  // At its timeout, or when `cancel_fd` turns readable, it is killed with all its descendants. If it ends by
  // itself, they go on.
  Ran run(const Command& command, int cancel_fd);

  // What they then write is dropped, since a full or closed pipe would stop them. Call this when that is readable.
  void drop_background_output();
  int background_fd() const { return readable_.fd(); }

 private:
  void keep_open(Fd stream);

  Sandbox& sandbox_;
  ProcessSpec usual_;
  Attestation* attestation_;
  std::mutex mutex_;
  std::deque<Fd> background_;
  EventSet readable_;
};

}  // namespace postern::mcp
