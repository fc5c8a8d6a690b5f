#pragma once

#include <vector>

#include "runner/spec/launcher.hpp"
#include "service/supervisor/output_log.hpp"
#include "service/supervisor/run_inbox.hpp"

namespace postern {

// Where a run's input comes from, and where its output goes.
struct CapturePlan {
  const Job& job;
  RunInbox& inbox;
  OutputLog& log;  // Only a program's output goes there.
  Record& record;
  size_t most_bytes;       // Of each stream in the record: its start, or for a service its end.
  std::vector<int> stops;  // The run is cancelled when any turns readable.
  // Pipes that get the output in the record's place. The run waits for their reader, for as long as there is one.
  Streams copies{};
  Deadline deadline{};  // For the descendants that a job leaves, while they hold its output open.
};

// Attends to a run's streams until it has ended. A stream that is missing is someone else's.
RunResult capture(Sandbox& sandbox, Streams streams, CapturePlan plan);

}  // namespace postern
