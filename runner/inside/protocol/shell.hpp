#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// capability-shell carries out a caller's request from within the sandbox, where a path can lead nowhere else.
//
//   exec FOLDER PROGRAM ARGUMENT...   runs a program of /sandbox/bin
//   write PATH [BYTES FILES]          stores an upload as a file
//   unpack PATH [BYTES FILES]         unpacks an upload into a folder
//   read PATH BYTES                   prints a file, up to that size
//   get PATH list|tar HOLE_BYTES      prints a line, "file", "list" or "tar", and then that
//   remove PATH                       removes a file or a folder
//
// Those paths stay within the workspace. These may lead wherever the workload can go:
//
//   exec-anywhere FOLDER PROGRAM ARGUMENT...
//   file get PATH                     prints the line "file", and then that
//   file read PATH FROM BYTES         prints a part of a file
//   file write PATH 0|1               stores an upload, which with 1 is gzipped, and prints its entry
//   file stat|make-folder PATH        prints its entry
//   file move PATH SOURCE             likewise
//   file list PATH DEPTH              prints an entry for each file beneath it
//   file remove PATH
//   file watch PATH 0|1               prints "{}", and then the `change` and `name` of each; with 1, at any depth
//
// An entry is a line of JSON, with `name`, `path`, `type`, `size`, `mode`, `modified`, `isOwn` and a link's
// `target`. An upload is given BYTES and FILES if the workspace has no quota, and keeps the workspace within them.
// A failure is one line on standard error, "CODE: MESSAGE".

namespace postern::shell {

inline constexpr const char* program_path = "/sandbox/capability-shell";
inline constexpr const char* programs_folder = "/sandbox/bin";

// Where E2B's clients expect their files. It leads to the workspace.
inline constexpr const char* home_link = "/home/user";

// An upload comes in frames, and an empty one ends it. So one that is cut off never looks complete.
inline std::string frame(std::string_view bytes) {
  const auto size = static_cast<uint32_t>(bytes.size());
  return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

}  // namespace postern::shell
