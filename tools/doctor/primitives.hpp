#pragma once

#include <string>
#include <vector>

#include "tools/cli/shared_options.hpp"

namespace postern {

struct Primitive {
  std::string name;
  bool works = false;
  std::string detail;  // What was seen, or the cause.
  std::string fix;     // If it does not work.
};

// Tries everything that the production profile needs, in real sandboxes on a sealed network.
std::vector<Primitive> try_primitives(const HostSettings& host, const CgroupHome& cgroups);

}  // namespace postern
