#pragma once

#include <string>
#include <vector>

#include "runner/container/common/container_channel.hpp"
#include "runner/spec/result.hpp"

namespace postern {

struct WritableFolders {
  std::vector<std::string> mounts;                      // All that the workload can write to.
  std::map<std::string, std::optional<DiskUse>> sizes;  // Of those that it should have, where one was seen.
};

// Has sandbox-init install its seccomp programs and look around, before anything of the image has run. Fills in
// `evidence`, and throws if a protection is missing or one of the `writable` paths is not.
WritableFolders survey_container(ContainerChannel& line, const std::vector<std::string>& writable,
                                 bool workspace_is_tmpfs, Evidence& evidence);

// The SHA-256 in an engine's id of an image. Throws if it has none.
std::string digest_of_image(std::string_view id);

// Throws a Refusal, `no_go`, if the evidence so far has another hash than the run requires.
void require_hashes(const RunSpec& spec, const Evidence& evidence);

// From the memory cgroup's table, which init adds to "ended".
std::optional<uint64_t> oom_kills_in(std::string_view table);

}  // namespace postern
