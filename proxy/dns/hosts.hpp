#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/file.hpp"
#include "deny/address.hpp"

namespace postern {

using HostsTable = std::unordered_map<std::string, std::vector<Address>>;

// hosts(5). Lines that make no sense are skipped, as the C library skips them.
HostsTable parse_hosts(std::string_view text);

// /etc/hosts, parsed once for each version of it. (c-ares would read it again for every lookup.)
class HostsFile {
 public:
  static constexpr size_t max_bytes = size_t{64} << 20;

  const std::vector<Address>* find(const std::string& name, Deadline now);

 private:
  void refresh();

  std::optional<FileStamp> stamp_;
  HostsTable table_;
  // Lookups that follow each other closely share one look at the file.
  Deadline last_lookup_;
  Deadline next_look_;
};

}  // namespace postern
