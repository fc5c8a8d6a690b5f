#pragma once

#include <cstdint>
#include <string>

// What capability-shell prints for `read` and `get`. The paths are real ones.

namespace postern::shell {

void send_part_of_file(const std::string& path, uint64_t from, uint64_t most);

// These print the line that names their kind first. What can be known to fail throws before that. Holes are sent
// as zeros, so more than `max_hole_bytes` of them are refused as `too_large`.
void send_file(const std::string& path, uint64_t max_hole_bytes);
void send_archive(const std::string& folder, uint64_t max_hole_bytes);
void send_listing(const std::string& folder);

}  // namespace postern::shell
