// Audit logs, whose names and paths a workload chooses.

#include <algorithm>

#include "allowlist/reader.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "tests/fuzz/targets.hpp"
#include "tools/cli/report/compose.hpp"

namespace postern::fuzz {
namespace {

using namespace report;

Report report_on(std::string_view bytes, size_t split_at, const Rules& rules) {
  Tally tally{rules};
  LogFile file{"log"};
  LineSplitter lines{[&](const LogLine& line) { tally.add_line(line, file); }};
  lines.feed(bytes.substr(0, split_at));
  lines.feed(bytes.substr(split_at));
  lines.finish();
  tally.end_file(file);
  const Sums& sums = tally.finish();
  return compose(sums, tally.usage(), rules);
}

void check_suggestion(const std::string& line) {
  require(line.find('\n') == std::string::npos, "a suggestion is one line");
  if (line.starts_with('#')) return;
  try {
    const Rule rule = parse_rule(rule_on_line(line));
    const bool is_one_address =
        rule.kind == Rule::Kind::range && rule.range.bits() == rule.range.first().octets().size() * 8;
    require(!rule.exception && (rule.kind == Rule::Kind::exact || is_one_address), "a suggestion allows one host");
    require(!is_one_address || !Tiers{}.in_floor({rule.range.first(), 80}), "no suggestion is in the floor");
  } catch (const Error&) {
    require(false, "a suggestion is a rule");
  }
}

void audit_log(std::string_view bytes) {
  ListReader reader;
  reader.add_text(".a.test\n!no.a.test\nGET b.test/docs/**\ngit-push b.test/r refs/heads/x\n", "list");
  for (const Rules& rules : {Rules{}, Rules{reader.finish()}}) {
    const Report report = report_on(bytes, 0, rules);
    const std::string text = as_plain_text(report);
    require(as_plain_text(report_on(bytes, bytes.size() / 2, rules)) == text,
            "it does not matter where a read ends");
    const std::string markdown = as_markdown(report);
    const std::string html = as_html(report);
    const auto is_text = [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); };
    require(std::ranges::all_of(text + markdown + html, is_text), "a report is printable");
    require(markdown.find('<') == std::string::npos && html.find("<x") == std::string::npos,
            "a log adds no markup");
    for (const Section& section : report.sections) std::ranges::for_each(section.lines, check_suggestion);
  }
}

}  // namespace

std::vector<Target> log_targets() {
  const std::string start = R"({"time":"2026-01-31T10:00:00.250Z","event":)";
  return {
      {"audit-log",
       audit_log,
       {start + R"("open","host":"a.test","port":443,"decision":"allow","bytesUp":5,"durationMs":2000})" + '\n' +
            start + R"("lost","records":3})" + "\n{\"ti",
        start +
            R"("end","method":"PUT","host":"b.test","port":443,"decision":"deny","reason":"request_not_listed",)"
            R"("inspected":true,"path":"/<x>/*/r.git/git-receive-pack"})",
        start + R"("end","host":"::1","port":80,"decision":"deny","reason":"sni_mismatch","serverName":"c.test",)"
                R"("helloReason":"not_listed"})",
        "1769853600.250 7 10.0.0.1 TCP_DENIED/403 0 GET http://u:p@203.0.113.7:81/a?q r HIER_NONE/- -\r\n"
        "1769853660.000 0 :: TCP_DENIED/000 0 DNS d.test - HIER_NONE/- -\n"}},
  };
}

}  // namespace postern::fuzz
