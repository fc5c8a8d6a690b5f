#include "tools/run/learn.hpp"

#include <fmt/format.h>

#include <map>
#include <set>
#include <span>

#include "base/file.hpp"
#include "base/text.hpp"

namespace postern {

LearnedList::LearnedList(const std::string& path, const ListSettings& settings) : file_(path) {
  if (const auto stamp = stamp_of(path); stamp && stamp->regular && !is_within(path, "/dev")) {
    text_ = decode_text(read_file(path, ListReader::max_file_bytes), path);
  }
  if (!text_.empty() && !text_.ends_with('\n')) text_ += '\n';
  ListReader reader{settings};
  reader.add_text(text_, path);
  known_ = reader.finish();
  if (!exists(path) && !file_.is_stream()) file_.write("");  // Now there is something to guard.
}

size_t LearnedList::write(const Traffic& traffic) const {
  std::map<std::string, std::set<uint16_t>> ports_by_host;
  for (const Traffic::Destination& entry : traffic.destinations) {
    const Reason known = known_->match(entry.target).reason;
    if (entry.reason != Reason::listed || known == Reason::listed || known == Reason::excepted) continue;
    ports_by_host[entry.target.host.bracketed()].insert(entry.target.port);
  }
  std::string text = text_;
  for (const auto& [host, ports] : ports_by_host) {
    // Several lines for a host whose ports would outgrow the longest rule.
    const std::vector<uint16_t> all{ports.begin(), ports.end()};
    for (std::span rest{all}; !rest.empty(); rest = rest.subspan(std::min<size_t>(rest.size(), 100))) {
      text += fmt::format("{}:{}\n", host, fmt::join(rest.first(std::min<size_t>(rest.size(), 100)), ","));
    }
  }
  file_.write(text);
  return ports_by_host.size();
}

}  // namespace postern
