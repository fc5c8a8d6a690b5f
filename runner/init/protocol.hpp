#pragma once

// What Postern and sandbox-init say to each other, over a Channel that the workload never holds.
//
//   to init    setup ROWS COLUMNS JOINED PROCESSES WRITABLE...   ROWS is "-" without a terminal
//   from init  ready ABI HANDLED SCOPES APPLIED                  with our ends of the streams
//   to init    start MILLISECONDS COUNT ARGUMENT... VARIABLE...   0 for no deadline
//   from init  started, or: unstartable ERRNO
//   to init    signal NUMBER
//   from init  ended WAIT_STATUS, or: timeout
//
// When the channel closes, init exits, and the kernel kills every process in the sandbox.

namespace postern::init {

inline constexpr int channel_fd = 3;

inline constexpr const char* own_folder = "/sandbox";
inline constexpr const char* program_path = "/sandbox/init";

// Readable by its mode and its mount. Only Landlock stands in the way.
inline constexpr const char* canary_path = "/sandbox/canary";

}  // namespace postern::init
