#include <algorithm>

#include "base/file.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/config_file.hpp"
#include "tools/cli/project/settings_file.hpp"
#include "tools/cli/report/compose.hpp"
#include "tools/cli/run/options.hpp"

namespace postern {
namespace {

using Format = std::string (*)(const report::Report&);

// The options of `run` that a verdict depends on.
Options rule_options(RunOptions& run) {
  Options options = list_options(run.sources, run.proxy.lists);
  for (const Option& option : tier_options(run.proxy)) {
    if (option.name != "dns") options.push_back(option);
  }
  return options;
}

// In the order in which a run takes them, and under the same trust. Their other keys are only checked for their
// names.
Settings read_run_files(const std::string& config_file, std::string project) {
  RunOptions unused;
  const Options keys = run_syntax(unused).options;
  Settings settings = config_file.empty() ? Settings{} : read_config_file(config_file, keys);
  const auto named = std::ranges::find(settings, "project", &Setting::name);
  if (project.empty() && named != settings.end()) project = named->values.at(0);
  if (project.empty()) return settings;
  const SettingsFile file{Project{project}, keys};
  file.require_trust();
  settings.insert(settings.begin(), file.settings().begin(), file.settings().end());
  return settings;
}

report::Rules load_rules(const RunOptions& run, bool has_run_files) {
  report::Rules rules{nullptr, run.proxy.tiers, run.proxy.lists.default_ports};
  if (has_run_files || !run.sources.files.empty() || !run.sources.rules.empty())
    rules.list = load_lists(run.sources, run.proxy.lists, run.proxy.tiers);
  return rules;
}

// Two patterns, or a link, may name one file twice.
Arguments without_repeats(const Arguments& paths) {
  Arguments kept;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& path : paths) {
    const std::optional<FileStamp> stamp = path == "-" ? FileStamp{} : stamp_of(path);
    if (!stamp || seen.emplace(stamp->device, stamp->inode).second) {
      kept.push_back(path);
    } else {
      say("warning: " + path + " is a log that was named before, and is read only once");
    }
  }
  return kept;
}

}  // namespace

int report_command(const Arguments& arguments) {
  Format format = report::as_plain_text;
  std::string config_file;
  std::string project;
  const Syntax own{
      {},
      {},
      {choice_option<Format>(
           "format", "Of the report [text]", format,
           {{"text", report::as_plain_text}, {"markdown", report::as_markdown}, {"html", report::as_html}}),
       text_option("config", "FILE", "Takes the rules of a run's TOML file", config_file),
       text_option("project", "DIR", "Takes the rules of a project's postern.toml", project, Option::is_path)}};
  RunOptions run;
  const Syntax of_rules{{}, {}, rule_options(run)};
  Syntax syntax{"report [OPTIONS] LOG...",
                "Says what audit logs show: what was reached and refused, the lines that would allow the refused, "
                "and, given the rules, which were never used. A LOG of - is standard input.",
                own.options, Syntax::Operands::anywhere};
  syntax.add(of_rules.options);
  syntax.examples = {"report --allowlist allow.txt /var/log/postern/audit.log*",
                     "report --format html --project . requests.log >report.html"};
  const CommandLine line = read_command_line(syntax, arguments);
  if (line.operands.empty()) throw Error("there is no log to read: postern " + syntax.usage);
  take_settings(own, line.flags, run);
  Settings settings = read_run_files(config_file, project);
  settings.insert(settings.end(), line.flags.begin(), line.flags.end());
  take_settings(of_rules, settings, run);

  const report::Rules rules = load_rules(run, !config_file.empty() || !project.empty());
  report::Tally tally{rules};
  for (const std::string& path : without_repeats(line.operands)) tally.add_file(path);
  const report::Sums& sums = tally.finish();
  print(format(report::compose(sums, tally.usage(), rules)));
  return 0;
}

}  // namespace postern
