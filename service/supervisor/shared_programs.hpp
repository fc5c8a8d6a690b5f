#pragma once

#include "runner/programs/host.hpp"
#include "runner/spec/spec.hpp"

namespace postern {

// One copy, in the state folder, of the programs that Postern carries into sandboxes. A copy for each session would
// take most of its memory.
class SharedPrograms {
 public:
  // It has none for an image, or where the state folder cannot hold programs.
  explicit SharedPrograms(const HostSettings& host);

  // Has the sandbox mount these copies, read-only, in place of its own.
  void use_in(SandboxSpec& sandbox) const;

 private:
  std::string folder_;
};

}  // namespace postern
