#pragma once

#include <linux/landlock.h>

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace postern {

// A Landlock ruleset that forbids all access to files but what is granted. Where the kernel can, it also forbids
// signals and Unix socket connections to anything outside.
//
// TCP rules (ABI 4) know ports but not addresses, so they could only hinder servers on loopback.
class Landlock {
 public:
  // Newer than the headers that we build with.
  static constexpr uint64_t refer = 1U << 13;           // ABI 2
  static constexpr uint64_t truncate = 1U << 14;        // ABI 3
  static constexpr uint64_t device_ioctl = 1U << 15;    // ABI 5
  static constexpr uint64_t outside_socket = 1U << 16;  // ABI 9: a Unix socket that was bound outside the domain.

  static constexpr uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
  static constexpr uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | truncate;

  // Zero if the kernel has no Landlock.
  static uint64_t kernels_abi();

  explicit Landlock(uint64_t abi);

  uint64_t handled_access() const { return handled_access_; }
  uint64_t scopes() const { return scopes_; }

  // To a file, or to all beneath a folder. A symbolic link is passed over.
  void grant(const std::string& path, uint64_t access) const;

  // Binds this thread, and whatever it starts from now on.
  void enforce() const;

 private:
  uint64_t handled_access_;
  uint64_t scopes_;
  Fd ruleset_;
};

}  // namespace postern
