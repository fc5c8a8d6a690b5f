#include "selftest/smoke/results.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "proxy/records/audit.hpp"

namespace postern::smoke {

namespace json = boost::json;
using Status = Finding::Status;

size_t SmokeResults::count(Status status) const {
  return static_cast<size_t>(
      std::ranges::count_if(findings, [&](const auto& entry) { return entry.second.status == status; }));
}

std::string SmokeResults::artifact(const Hashes& hashes) const {
  constexpr std::array tokens{"passed", "failed", "skipped"};
  json::array checks;
  for (const auto& [group, finding] : findings) {
    checks.push_back(json::object{{"group", group},
                                  {"id", finding.id},
                                  {"title", finding.title},
                                  {"status", tokens.at(static_cast<size_t>(finding.status))},
                                  {"detail", printable(finding.detail, 2000)}});
  }
  json::object named;
  for (const auto& [name, hash] : hashes) named[name] = hash;
  utsname system{};
  ::uname(&system);
  const bool is_go = !is_partial && profile == Profile::production && count(Status::passed) == findings.size();
  const json::object artifact{{"formatVersion", 1},
                              {"status", is_go ? "GO" : "NO_GO"},
                              {"time", rfc3339(std::chrono::system_clock::now())},
                              {"kernel", printable(system.release)},
                              {"profile", token(profile)},
                              {"hashes", named},
                              {"passed", count(Status::passed)},
                              {"failed", count(Status::failed)},
                              {"skipped", count(Status::skipped)},
                              {"checks", checks}};
  return json::serialize(artifact) + '\n';
}

std::string to_line(const Finding& finding) {
  constexpr std::array labels{"PASS", "FAIL", "SKIP"};
  return fmt::format("{}: {} {} ({})\n", labels.at(static_cast<size_t>(finding.status)), finding.id, finding.title,
                     printable(finding.detail, 2000));
}

}  // namespace postern::smoke
