#include "proxy/dns/hosts.hpp"

#include <utility>

#include "allowlist/host.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {

HostsTable parse_hosts(std::string_view text) {
  HostsTable table;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const std::vector<std::string_view> words = split(take_until(line, '#'), " \t\r");
    const auto address = words.empty() ? std::nullopt : parse_address(trim(words.front()));
    for (size_t i = 1; address && i < words.size(); ++i) {
      if (const auto name = parse_name(words[i])) table[*name].push_back(*address);
    }
  }
  return table;
}

void HostsFile::refresh() {
  static const std::string path = "/etc/hosts";
  const auto stamp = stamp_of(path);
  if (stamp == stamp_) return;
  try {
    table_ = stamp ? parse_hosts(read_file(path, max_bytes)) : HostsTable{};
    stamp_ = stamp;
  } catch (const Error&) {
    // The last table stands, and a later lookup tries again.
  }
}

const std::vector<Address>* HostsFile::find(const std::string& name, Deadline now) {
  const bool follows_closely = now - std::exchange(last_lookup_, now) < std::chrono::milliseconds{1};
  if (!follows_closely || now >= next_look_) {
    refresh();
    next_look_ = now + std::chrono::milliseconds{20};
  }
  const auto found = table_.find(name);
  return found == table_.end() ? nullptr : &found->second;
}

}  // namespace postern
