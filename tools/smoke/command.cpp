#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "proxy/audit.hpp"
#include "tools/cli/output_file.hpp"
#include "tools/commands.hpp"
#include "tools/smoke/groups.hpp"
#include "tools/smoke/harness.hpp"

namespace postern {
namespace {

using namespace smoke;
namespace json = boost::json;

struct Group {
  std::string_view name;
  void (*checks)(const Trial&);
};

constexpr std::array groups{Group{"egress", check_egress}, Group{"hostile", [](const Trial& trial) {
                                                                   check_resources(trial);
                                                                   check_files(trial);
                                                                   check_processes(trial);
                                                                 }}};

std::vector<Group> choose_groups(const Arguments& names) {
  if (names.empty()) return {groups.begin(), groups.end()};
  std::vector<Group> chosen;
  for (const std::string& name : names) {
    const auto* group = std::ranges::find(groups, name, &Group::name);
    if (group == groups.end()) throw Error("there is no group " + quote(name) + "; see `postern smoke --help`");
    chosen.push_back(*group);
  }
  return chosen;
}

// Prints findings as they come, and keeps them for the artifact.
struct Tally {
  json::array checks;
  size_t passed = 0;
  size_t failed = 0;
  size_t skipped = 0;

  void add(std::string_view group, const Finding& finding) {
    constexpr std::array labels{"PASS", "FAIL", "SKIP"};
    constexpr std::array tokens{"passed", "failed", "skipped"};
    const auto status = static_cast<size_t>(finding.status);
    const std::string detail = printable(finding.detail, 2000);
    ++*std::array{&passed, &failed, &skipped}.at(status);
    print(fmt::format("{}: {} {} ({})\n", labels.at(status), finding.id, finding.title, detail));
    checks.push_back(json::object{{"group", group},
                                  {"id", finding.id},
                                  {"title", finding.title},
                                  {"status", tokens.at(status)},
                                  {"detail", detail}});
  }
};

std::string artifact(const Tally& tally, const HostSettings& host) {
  utsname system{};
  ::uname(&system);
  json::object hashes;
  for (const auto& [name, hash] : hashes_in_use(host)) hashes[name] = hash;
  return json::serialize(json::object{{"formatVersion", 1},
                                      {"time", rfc3339(std::chrono::system_clock::now())},
                                      {"kernel", printable(system.release)},
                                      {"profile", token(host.facilities.profile)},
                                      {"hashes", hashes},
                                      {"passed", tally.passed},
                                      {"failed", tally.failed},
                                      {"skipped", tally.skipped},
                                      {"checks", tally.checks}}) +
         '\n';
}

}  // namespace

int smoke_command(const Arguments& arguments) {
  HostSettings host;
  std::string json_path;
  bool no_skips = false;
  Syntax syntax{
      "smoke [egress|hostile]... [OPTIONS]",
      "Attacks real sandboxes on a sealed network, with all groups or those named. Exits 1 if a check fails.",
      {text_option("json", "FILE", "Also writes the findings as JSON", json_path),
       switch_option("no-skips", "Fails a check that this host cannot make", no_skips),
       profile_option(host.facilities.profile)},
      Syntax::Operands::anywhere};
  syntax.add(host_options(host));
  const std::vector<Group> chosen = choose_groups(parse_arguments(syntax, arguments));
  std::optional<OutputFile> json_file;
  if (!json_path.empty()) json_file.emplace(json_path);

  const CgroupHome cgroups = find_cgroup_home(host.cgroup);
  Tally tally;
  for (const Group& group : chosen) {
    run_on_test_network(host, cgroups, group.checks, [&](Finding finding) {
      if (no_skips && finding.status == Finding::Status::skipped) finding.status = Finding::Status::failed;
      tally.add(group.name, finding);
    });
  }
  if (json_file) json_file->write(artifact(tally, host));
  if (tally.skipped > 0) print(fmt::format("{} skipped, which this host cannot check\n", tally.skipped));
  print(fmt::format("{} passed, {} failed\n", tally.passed, tally.failed));
  return tally.failed == 0 ? 0 : 1;
}

}  // namespace postern
