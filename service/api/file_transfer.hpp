#pragma once

#include "service/api/call.hpp"
#include "service/api/run_streams.hpp"

namespace postern {

inline constexpr std::chrono::minutes disk_work_timeout{10};  // To put an upload in place, or remove a workspace.

// A run of capability-shell that works on files. Use one of the ways below, once. Each throws the run's failure.
class FileTransfer {
 public:
  static constexpr size_t max_read_bytes = size_t{16} << 20;

  FileTransfer(const Call& call, Job job);

  // Gives the next piece, or nothing at the end.
  using Source = std::function<Awaitable<std::optional<std::string>>()>;

  // For streamed input. Returns how many bytes the run has taken.
  Awaitable<uint64_t> upload(Source source);
  const std::string& said() const { return said_; }  // What it then printed.

  // The others are for streamed output. This makes it the response.
  Awaitable<void> download();
  Awaitable<std::string> read_all();

  // The next piece, which is empty if the deadline came first. Nothing at the end.
  Awaitable<std::optional<std::string>> read(Deadline deadline = no_deadline);

 private:
  Awaitable<RunStreams> start();
  Awaitable<std::optional<Refusal>> conclude();

  const Call& call_;
  Expectation expected_;
  SupervisorCall order_;
  std::optional<OutputStreams> output_;
  std::string streamed_errors_;
  std::string said_;
};

}  // namespace postern
