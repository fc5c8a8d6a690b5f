#include "tools/cli/report/compose.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "tools/cli/report/remedy.hpp"

namespace postern::report {
namespace {

using enum Column::Kind;
using Entry = SubjectTable::Entry;

constexpr size_t max_unused_rules = 50'000;

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  double size = static_cast<double>(bytes) / 1024;
  while (size >= 1023.95) {  // It would be rounded to 1024.0.
    size /= 1024;
    ++unit;
  }
  return fmt::format("{:.1f} {}", size, units.at(unit));
}

std::string sent_text(const Counts& counts) {
  return counts.knows_bytes_up || counts.requests == 0 ? size_text(counts.bytes_up) : "unknown";
}

// What is no valid host stands in quotation marks, so that it cannot pass for one.
std::string name_of(const Subject& subject) {
  const std::optional<Target> target = subject.target();
  std::string name = target ? target->text() : subject.host.empty() ? "(no host)" : quote(subject.host);
  if (target && target->port == Target::any_port) name += " (DNS)";
  if (!subject.method.empty()) name = printable(subject.method) + ' ' + name + printable(subject.path, 200);
  return subject.server_name.empty() ? name : fmt::format("{} (TLS name {})", name, subject.server_name);
}

std::string say_left_out(const SubjectTable& table) {
  if (table.left_out() == 0) return {};
  return fmt::format(
      "There are too many to keep, so the less busy, with {}, are left out, and a row may count too few.",
      counted(table.left_out(), "request"));
}

// The lines of an allowlist, in the order of their first mention and without repeats. A flag becomes a comment.
class Suggestions {
 public:
  void add(const Remedy& remedy) {
    if (!remedy.rule.empty()) add_line(remedy.rule, remedy.caveat);
    if (!remedy.flag.empty()) add_line("# This needs a flag, and no line: " + remedy.flag, {});
  }

  std::vector<std::string> take() { return std::move(lines_); }

 private:
  void add_line(const std::string& line, const std::string& caveat) {
    if (seen_.insert(line).second) lines_.push_back(caveat.empty() ? line : line + "  # " + caveat);
  }

  std::set<std::string> seen_;
  std::vector<std::string> lines_;
};

void add_refusals(const Sums& sums, const Rules& rules, Report& report) {
  const std::vector<const Entry*> entries = sums.refused.most_requests_first();
  Section section{"refused", "Refused", entries.empty() ? "Nothing was refused." : say_left_out(sums.refused)};
  section.columns = {{"Destination", literal}, {"Requests", number}, {"Reason", literal}, {"Meaning", prose}};
  std::set<std::string_view> names_in_floor;
  for (const Entry* entry : entries) {
    const Subject& subject = entry->first;
    if (subject.reason == token(Reason::ssrf_floor) && !parse_address(subject.host))
      names_in_floor.insert(subject.host);
  }
  Suggestions suggestions;
  for (const Entry* entry : entries) {
    const auto& [subject, counts] = *entry;
    const std::string& name = subject.server_name.empty() ? subject.host : subject.server_name;
    const Remedy remedy = find_remedy(subject, rules, names_in_floor.contains(name));
    section.rows.push_back(
        {{name_of(subject), grouped(counts.requests), printable(remedy.reason), remedy.meaning}, counts.period});
    suggestions.add(remedy);
  }
  report.sections.push_back(std::move(section));
  if (entries.empty()) return;

  std::vector<std::string> lines = suggestions.take();
  const char* text = lines.empty() ? "No further rule would allow any of it."
                                   : "The workload chose these names, so add only those that you trust.";
  report.sections.push_back({"lines", "Lines that would allow the refused", text, {}, {}, std::move(lines)});
}

Section describe_reached(const Sums& sums) {
  const std::vector<const Entry*> entries = sums.reached.most_requests_first();
  Section section{"reached", "Reached", entries.empty() ? "Nothing was reached." : say_left_out(sums.reached)};
  section.columns = {{"Destination", literal}, {"Requests", number}, {"Sent", number}, {"Received", number}};
  const bool has_inspected =
      std::ranges::any_of(entries, [](const Entry* one) { return one->second.inspected > 0; });
  const bool has_rules = std::ranges::any_of(entries, [](const Entry* one) { return !one->second.rule.empty(); });
  if (has_inspected) section.columns.push_back({"Inspected", number});
  if (has_rules) section.columns.push_back({"Latest rule", literal});
  for (const Entry* entry : entries) {
    const auto& [subject, counts] = *entry;
    Row row{{name_of(subject), grouped(counts.requests), sent_text(counts), size_text(counts.bytes_down)},
            counts.period};
    if (has_inspected) row.cells.push_back(grouped(counts.inspected));
    if (has_rules) row.cells.push_back(counts.rule.empty() ? "-" : printable(counts.rule));
    section.rows.push_back(std::move(row));
  }
  return section;
}

Section describe_failures(const Sums& sums) {
  Section section{"failed", "Allowed, but failed", say_left_out(sums.failed)};
  section.columns = {{"Destination", literal}, {"Requests", number}, {"Error", literal}, {"Meaning", prose}};
  for (const Entry* entry : sums.failed.most_requests_first()) {
    const auto& [subject, counts] = *entry;
    const Remedy remedy = explain_failure(subject);
    section.rows.push_back(
        {{name_of(subject), grouped(counts.requests), printable(remedy.reason), remedy.meaning}, counts.period});
  }
  return section;
}

// An exception that has barred nothing still does its job, so only allows are counted.
Section describe_unused_rules(const RuleUsage& usage, const Allowlist* list) {
  Section section{"unused", "Rules never used"};
  if (list == nullptr) {
    section.text =
        "No list was given, so this is not known. Name the rules with --allowlist, --allow, --config or --project.";
    return section;
  }
  section.columns = {{"Rule", literal}, {"Written at", literal}};
  uint64_t allows = 0;
  uint64_t unused = 0;
  for (size_t index = 0; index < list->size(); ++index) {
    const WrittenRule rule = list->written_rule(index);
    if (rule.text.starts_with('!')) continue;
    ++allows;
    if (!usage.is_used(rule) && ++unused <= max_unused_rules)
      section.rows.push_back({{printable(rule.text), printable(location_of(rule))}});
  }
  section.text = allows == 0 ? "The rules that were given allow nothing."
                 : unused == 0
                     ? "Every rule was used."
                     : fmt::format("No request needed {} of the {}.", grouped(unused), counted(allows, "rule"));
  if (allows < list->size()) section.text += " Exceptions are not counted.";
  if (unused > max_unused_rules) section.text += fmt::format(" These are the first {}.", grouped(max_unused_rules));
  return section;
}

Section describe_files(const std::vector<LogFile>& files) {
  Section section{"logs", "Logs"};
  section.columns = {{"File", literal}, {"Records", number}, {"Problems", prose}};
  for (const LogFile& file : files) {
    std::vector<std::string> problems;
    if (file.unreadable_lines > 0) {
      problems.push_back(fmt::format("{}, from line {}", counted(file.unreadable_lines, "unreadable line"),
                                     file.first_unreadable_line));
    }
    if (file.unknown_events > 0) problems.push_back(counted(file.unknown_events, "line") + " of an unknown event");
    if (file.is_damaged) problems.emplace_back("its compressed data is cut short or damaged");
    section.rows.push_back(
        {{printable(file.name), grouped(file.records), problems.empty() ? "none" : join(problems, "; ")}});
  }
  return section;
}

std::vector<std::string> find_warnings(const Sums& sums) {
  std::vector<std::string> warnings;
  const auto warn = [&](uint64_t count, std::string_view noun, std::string_view before, std::string_view after) {
    if (count > 0) warnings.push_back(fmt::format("{}{}{}", before, counted(count, noun), after));
  };
  uint64_t unreadable = 0;
  uint64_t unknown = 0;
  for (const LogFile& file : sums.files) {
    unreadable += file.unreadable_lines;
    unknown += file.unknown_events;
  }
  warn(sums.lost, "record", "The proxy lost ", " that it could not write, so this report is incomplete.");
  warn(unreadable, "line", "This report leaves out ", " that could not be read. The table of logs says where.");
  warn(unknown, "line", "This report leaves out ", " of an event that this version of Postern does not know.");
  warn(std::ranges::count(sums.files, true, &LogFile::is_damaged), "compressed log",
       "This report lacks the end of ", ".");
  warn(sums.unended, "request", "The logs have no end for ", ". Each counts with the bytes of its first seconds.");
  warn(sums.unpaired_open_lines, "open line", "Too many requests were open to find the end of ",
       ". Each of those counts only if it has ended.");
  warn(sums.cut_off, "request", "The proxy cut off ",
       " after bytes had passed. Each counts as refused, and is also listed as reached.");
  warn(sums.in_squid_format, "record",
       "Squid's format, which has no reasons and no count of bytes sent, was used for ",
       ". A reason that is shown for one is that which the rules give now.");
  return warnings;
}

std::string describe_period(const Period& period) {
  if (period.is_empty()) return "The logs hold no request.";
  return fmt::format("From {} to {} UTC.", to_the_second(period.first), to_the_second(period.last));
}

}  // namespace

Report compose(const Sums& sums, const RuleUsage& usage, const Rules& rules) {
  Report report{describe_period(sums.all.period),
                {{"Requests", grouped(sums.all.requests)},
                 {"Allowed", grouped(sums.all.requests - sums.refusals)},
                 {"Refused", grouped(sums.refusals), sums.refusals > 0},
                 {"Sent", sent_text(sums.all)},
                 {"Received", size_text(sums.all.bytes_down)}},
                find_warnings(sums),
                sums.timeline,
                {}};
  add_refusals(sums, rules, report);
  report.sections.push_back(describe_reached(sums));
  if (sums.failures > 0) report.sections.push_back(describe_failures(sums));
  report.sections.push_back(describe_unused_rules(usage, rules.list.get()));
  report.sections.push_back(describe_files(sums.files));
  return report;
}

}  // namespace postern::report
