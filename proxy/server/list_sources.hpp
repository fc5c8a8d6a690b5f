#pragma once

#include <string>
#include <vector>

#include "allowlist/reader.hpp"

namespace postern {

struct ListSources {
  std::vector<std::string> files;
  std::vector<std::string> rules;
  std::string grants_folder;  // Empty for none.
  bool keep_last_good = false;
  std::vector<WrittenRule> written_rules{};  // From the files that hold a run's options.
};

}  // namespace postern
