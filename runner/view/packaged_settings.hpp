#pragma once

#include <vector>

#include "base/file.hpp"
#include "runner/view/view.hpp"

namespace postern {

// It changes whenever a package does.
inline constexpr const char* dpkg_status = "/var/lib/dpkg/status";

// The files in /etc that everyone may read and that are byte for byte what a Debian package ships. Anyone can
// download those, so they hold nothing private and nothing about this host.
struct PackagedSettings {
  struct Source {
    std::string path;
    std::optional<FileStamp> stamp;  // From before it was read.
  };

  std::vector<View::File> files;
  std::vector<View::Link> links;  // Those among them that lead to one of the files, or into /usr.
  std::vector<Source> sources;    // While none of these changes, reading again gives the same.
};

// It has no packages' files on a host without dpkg. Those of `further_files` that exist are added as they are.
PackagedSettings read_packaged_settings(const std::vector<std::string>& further_files);

}  // namespace postern
