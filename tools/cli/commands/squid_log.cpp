#include "tools/cli/commands/squid_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "allowlist/target.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/cli/report/log_lines.hpp"

namespace postern {
namespace {

// The native format and the common one both have the method and the URL as their sixth and seventh words.
void take_line(std::string_view line, SquidLog& log) {
  const std::vector<std::string_view> words = split(line, " \t\r\"");
  if (words.empty()) return;
  const bool is_native =
      words.size() >= 7 && words[3].find('/') != std::string_view::npos && parse_number<uint64_t>(words[4]);
  const bool is_common = words.size() >= 9 && words[7].starts_with("HTTP/");
  if (!is_native && !is_common) {
    ++log.unreadable_lines;
    return;
  }
  const std::string_view url = words[6];
  if (url.starts_with("error:") || url.starts_with("cache_object:") || url == "-") return;  // Squid's own business.
  if ((is_common ? words.back() : words[3]).find("_DENIED") != std::string_view::npos) {
    ++log.denied_by_squid;
    return;
  }
  const ParsedTarget parsed = parse_target(url);
  if (const auto* target = std::get_if<Target>(&parsed)) {
    ++log.requests[target->text()];
  } else if (const auto pieces = split_url(url)) {
    const std::string_view host = pieces->authority.substr(pieces->authority.rfind('@') + 1);
    const ParsedTarget without_user = parse_target(fmt::format("{}://{}", pieces->scheme, host));
    const auto* plain = std::get_if<Target>(&without_user);
    ++log.requests[plain != nullptr ? plain->text() : fmt::format("{}://{}", pieces->scheme, host.substr(0, 300))];
  } else {
    ++log.requests[std::string(url.substr(0, std::min<size_t>(url.find('?'), 300)))];
  }
  if (log.requests.size() > SquidLog::max_destinations)
    throw Error("the log names more than a million destinations; split it");
}

}  // namespace

SquidLog read_squid_log(const std::string& path) {
  SquidLog log;
  const bool is_whole = read_log_lines(path, [&](const LogLine& line) {
    if (line.is_too_long) throw Error(path + " has a line of more than 1 MiB, so it is no access log");
    take_line(line.text, log);
  });
  if (!is_whole) throw Error("the compressed data of " + path + " is cut short or damaged");
  if (log.requests.empty() && log.denied_by_squid == 0 && log.unreadable_lines > 0) {
    throw Error(path + " is not an access log in Squid's native, common or combined format");
  }
  return log;
}

}  // namespace postern
