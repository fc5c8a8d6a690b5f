#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.hpp"
#include "base/file.hpp"

namespace postern {

// Whether any process has this file open for writing, if the kernel will tell us. `fd` is open for reading.
std::optional<bool> ask_lease(int fd);

struct FileEvent {
  int watch;
  uint32_t mask;
  std::string name;  // Empty unless the watch is on a folder.
};

// Takes the events that an inotify descriptor holds now. A busy folder would never stop giving more.
std::vector<FileEvent> take_file_events(int inotify);

// Reads files that other programs rewrite, but never one that is half written.
//
// Where this process owns a file (or has CAP_LEASE), the kernel says exactly whether anyone has it
// open for writing. Otherwise inotify tells of a write that no close has followed yet.
class WriterWatch {
 public:
  WriterWatch();

  // From now on, notes writes to any file in `folder`, including files yet to be created.
  int watch_folder(const std::string& folder);

  // Reads inotify's pending events. Call it often: the kernel's queue is finite.
  void catch_up();

  struct Version {
    FileStamp stamp;
    std::string bytes;
  };
  // Nothing while a writer is busy. Throws if the file is missing, unreadable or over `limit` bytes.
  std::optional<Version> read_if_settled(const std::string& path, size_t limit);

 private:
  using Key = std::pair<int, std::string>;  // A watch, and a name if the watch is on a folder.

  bool has_writer(int fd, const std::string& path, const FileStamp& stamp);

  Fd inotify_;
  std::set<Key> modified_;
  std::set<Key> created_;
};

}  // namespace postern
