#pragma once

#include <string>
#include <vector>

#include "base/helper.hpp"
#include "proxy/policy/settings.hpp"

namespace postern {

// The files that a proxy still opens once it has started, beside those that configure DNS.
struct ProxyFiles {
  std::vector<std::string> lists{};  // Files and folders.
  std::string log{};                 // Empty if none is reopened.
  std::string presets{};             // A folder that may be read, with nothing above it. Empty for none.
};

// Takes from this process what a proxy has no use for: running programs, reaching other processes or Unix sockets,
// and most files. It must have dropped its privilege, and not yet started a thread. The count of processors,
// which cannot be read afterwards, is put into `settings`.
Confinement confine_proxy(ProxySettings& settings, const ProxyFiles& files);

}  // namespace postern
