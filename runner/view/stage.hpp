#pragma once

#include <sys/types.h>

#include <optional>

#include "runner/view/view.hpp"

namespace postern {

inline constexpr const char* staged_root = "/dev/shm/root";

// Builds `view` at staged_root, in a new mount namespace of the calling process, for a runtime to take
// as the sandbox's root. /proc and /dev are left for the runtime to fill. `host_user` is whom the
// workload will run as, if that is not ourselves.
void stage_view(const View& view, const Limits& limits, std::optional<uid_t> host_user);

}  // namespace postern
