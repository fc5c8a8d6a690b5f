#pragma once

#include <memory>
#include <string>

#include "proxy/settings.hpp"
#include "proxy/traffic.hpp"
#include "tools/cli/output_file.hpp"

namespace postern {

// The file of `run --learn`. What it holds already is kept, so that several runs add up.
class LearnedList {
 public:
  // Throws if the file is there but is no allowlist, or cannot be written.
  LearnedList(const std::string& path, const ListSettings& settings);

  // Adds a rule for each host that was reached, with just the ports that were used. Returns how many.
  size_t write(const Traffic& traffic) const;

 private:
  OutputFile file_;
  std::string text_;
  std::shared_ptr<const Allowlist> known_;
};

}  // namespace postern
