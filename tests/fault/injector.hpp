#pragma once

#include <map>
#include <optional>

#include "tests/support/programs.hpp"

namespace postern::test {

// The Nth time, over all of a run's processes, that a system call is made.
struct Fault {
  int call;
  size_t occurrence;
  int error;
};

struct Injected {
  Ran ran;
  std::map<int, size_t> calls{};  // How often each was made before the workload began.
  std::string victim{};           // The program whose call was failed, if it came to that.
  bool has_stalled = false;       // Then it was killed.
};

// Runs Postern under a seccomp filter that hands us each call that can fail.
Injected run_with_fault(const Strings& arguments, const std::optional<Fault>& fault);

}  // namespace postern::test
