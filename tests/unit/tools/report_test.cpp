#include <fmt/format.h>

#include <algorithm>

#include "allowlist/policy.hpp"
#include "allowlist/reader.hpp"
#include "proxy/records/audit.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/support.hpp"
#include "tools/cli/report/compose.hpp"

namespace postern::test {
namespace {

using namespace report;
using Records = std::vector<AuditRecord>;

constexpr Time morning = std::chrono::sys_days{std::chrono::year{2026} / 1 / 31} + 10h;

AuditRecord tunnel(const std::string& target, Reason outcome = Reason::listed) {
  AuditRecord record;
  record.time = morning;
  record.method = "CONNECT";
  record.is_tunnel = true;
  record.target = std::get<Target>(parse_target(target));
  record.outcome = outcome;
  record.status = describe(outcome).status;
  if (outcome == Reason::listed) record.bytes_up = 100;
  if (outcome == Reason::listed) record.bytes_down = 2048;
  return record;
}

AuditRecord lookup(const std::string& name) {
  AuditRecord record = tunnel(name, Reason::not_listed);
  record.method = "DNS";
  record.is_tunnel = false;
  record.target->port = Target::any_port;
  record.status = 0;
  return record;
}

AuditRecord request(const std::string& method, const std::string& target, const std::string& path,
                    Reason outcome = Reason::request_not_listed) {
  AuditRecord record = tunnel(target, outcome);
  record.method = method;
  record.is_tunnel = false;
  record.is_inspected = true;
  record.path = path;
  return record;
}

AuditRecord lasting(AuditRecord record, std::chrono::milliseconds duration, bool still_open = false) {
  record.duration = duration;
  record.still_open = still_open;
  return record;
}

// By the proxy's own writer.
std::string log_of(const Records& records, AuditFormat format = AuditFormat::json) {
  std::string log;
  for (const AuditRecord& record : records) append_record(log, record, format);
  return log;
}

Rules rules_of(const std::string& text) {
  ListReader reader;
  reader.add_text(text, "list");
  return {reader.finish()};
}

Report report_on(const Strings& logs, const Rules& rules = {}) {
  Tally tally{rules};
  for (const std::string& log : logs) {
    LogFile file{"log"};
    LineSplitter lines{[&](const LogLine& line) { tally.add_line(line, file); }};
    lines.feed(log);
    lines.finish();
    tally.end_file(file);
  }
  const Sums& sums = tally.finish();
  return compose(sums, tally.usage(), rules);
}

// Each row with its cells joined, or each line.
std::string shown(const Report& report, const std::string& id) {
  const auto section = std::ranges::find(report.sections, id, &Section::id);
  if (section == report.sections.end()) return "absent";
  Strings rows = section->lines;
  for (const Row& row : section->rows) rows.push_back(join(row.cells, "|"));
  return join(rows, "\n");
}

std::string figures(const Report& report) {
  Strings values;
  for (const Figure& figure : report.figures) values.push_back(figure.value);
  return join(values, "|");
}

std::string lines_for(const Records& records, const Rules& rules = {}, AuditFormat format = AuditFormat::json) {
  return shown(report_on({log_of(records, format)}, rules), "lines");
}

std::string unused_by(const Records& records, const std::string& rules) {
  return shown(report_on({log_of(records)}, rules_of(rules)), "unused");
}

}  // namespace

TEST_CASE("a report adds up what was reached, refused and failed, in either format") {
  const Records records{tunnel("a.test"), tunnel("a.test"), tunnel("b.test", Reason::not_listed), lookup("c.test"),
                        tunnel("d.test", Reason::dns_error)};
  const Report json = report_on({log_of(records)});
  CHECK(figures(json) == "5|3|2|200 B|4.0 KiB");
  CHECK(shown(json, "reached") == "a.test:443|2|200 B|4.0 KiB");
  CHECK(shown(json, "refused") ==
        "b.test:443|1|not_listed|not on the allowlist\nc.test (DNS)|1|not_listed|not on the allowlist");
  CHECK(shown(json, "failed") == "d.test:443|1|dns_error|the name did not resolve");
  CHECK(json.warnings.empty());

  const Report squid = report_on({log_of(records, AuditFormat::squid)}, rules_of("a.test"));
  CHECK(figures(squid) == "5|3|2|unknown|4.0 KiB");
  CHECK(shown(squid, "refused") == shown(json, "refused"));
  CHECK(shown(squid, "lines") == shown(json, "lines"));
  CHECK(shown(squid, "failed") == Has{"d.test:443|1|status 502"});
}

TEST_CASE("a report counts a request once, whether its open line comes before its end, after it, or alone") {
  const std::string open = log_of({lasting(tunnel("a.test"), 2s, true)});
  const std::string end = log_of({lasting(tunnel("a.test"), 9s)});
  for (const Strings& logs : {Strings{open + end}, {open, end}, {end, open}, {end}}) {
    CHECK(figures(report_on(logs)) == "1|1|0|100 B|2.0 KiB");
    CHECK(report_on(logs).warnings.empty());
  }
  CHECK(figures(report_on({open})) == "1|1|0|100 B|2.0 KiB");
  CHECK(report_on({open}).warnings.at(0) == Has{"no end for 1 request."});
  AuditRecord dialling = lasting(tunnel("a.test"), 2s, true);
  dialling.bytes_up = dialling.bytes_down = dialling.status = 0;
  CHECK(shown(report_on({log_of({dialling})}), "reached") == "");
  // Twins that began in the same millisecond.
  CHECK(figures(report_on({end, open + open})).starts_with("2|"));
  CHECK(figures(report_on({open + log_of({tunnel("a.test")})})).starts_with("2|"));

  AuditRecord cut_off = tunnel("a.test");
  cut_off.outcome = Reason::over_budget;
  const Report report = report_on({log_of({cut_off}), log_of({lasting(tunnel("a.test"), 0s, true)})});
  CHECK(figures(report) == "1|0|1|100 B|2.0 KiB");
  CHECK(shown(report, "reached") == "a.test:443|1|100 B|2.0 KiB");
}

TEST_CASE("a report is the same for rotated logs in any order") {
  Dice dice{20};
  Strings logs(4);
  for (int count = 0; count < 300; ++count) {
    AuditRecord record =
        tunnel(fmt::format("h{}.test", dice.below(9)), dice.one_of<Reason>({Reason::listed, Reason::not_listed}));
    record.time += count * 7s;
    record.rule = fmt::format("list:{}", dice.below(3));
    logs[count / 100] += log_of({lasting(record, 2s, true)});
    logs[count / 100 + dice.below(2)] += log_of({lasting(record, 5s)});
  }
  const auto page_without_files = [&] {
    Report report = report_on(logs);
    CHECK(figures(report).starts_with("300|"));
    report.sections.pop_back();
    return as_html(report);
  };
  const std::string in_order = page_without_files();
  std::ranges::reverse(logs);
  CHECK(page_without_files() == in_order);
  CHECK(in_order == Has{"Each bar is 30 seconds."});
}

TEST_CASE("a report says how many records were lost, in either format") {
  for (const AuditFormat format : {AuditFormat::json, AuditFormat::squid}) {
    AuditRecord named_so = tunnel("a.test", Reason::not_listed);
    named_so.run = "lost-9-records";
    const Report report =
        report_on({format_gap(1200, format) + log_of({named_so}, format) + format_gap(34, format)});
    CHECK(report.warnings.at(0) == Has{"lost 1,234 records"});
    CHECK(figures(report).starts_with("1|0|1|"));
  }
}

TEST_CASE("a report counts a line that is torn at any byte, and goes on") {
  for (const AuditFormat format : {AuditFormat::json, AuditFormat::squid}) {
    const std::string line = log_of({tunnel("a.test")}, format);
    for (size_t size = 1; size < line.size() - 1; ++size) {
      const Report report = report_on({line + line.substr(0, size) + '\n' + line});
      REQUIRE(shown(report, "logs") == "log|2|1 unreadable line, from line 2");
    }
    CHECK(shown(report_on({line.substr(0, 30)}), "logs") == "log|0|1 unreadable line, from line 1");
    CHECK(shown(report_on({std::string(LogLine::max_bytes, ' ') + line + line}), "logs") ==
          Has{"log|1|1 unreadable"});
    CHECK(shown(report_on({"\xef\xbb\xbf" + line + "\r\n\r\n" + std::string(99, '\0') + line}), "logs") ==
          "log|2|none");
  }
}

TEST_CASE("a report ignores keys and events that it does not know, and refuses what is no log") {
  std::string line = log_of({tunnel("a.test")});
  line.insert(1, R"("digest":{"host":["b.test"]},)");
  const Report report = report_on({line + R"({"time":"2026-01-31T10:00:00Z","event":"later"})"});
  CHECK(shown(report, "reached").starts_with("a.test:443|1|"));
  CHECK(shown(report, "logs") == "log|1|1 line of an unknown event");
  CHECK(report.warnings.at(0) == Has{"leaves out 1 line of an event"});
  line.replace(line.find("T10:00:00.000Z"), 14, " 15:30:00.5+05:30");
  CHECK(report_on({line}).period.starts_with("From 2026-01-31 10:00:00 "));
  CHECK(report_on({""}).period == "The logs hold no request.");
  for (const std::string other :
       {"some prose\n", R"({"time":"2026-01-31T10:00:00Z","level":"info"})", "{\n}\n",
        R"({"time":"2026-01-31T10:00:00Z","event":"end","decision":"allow","bytesUp":-1})"})
    CHECK(error_of([&] { report_on({line, other}); }) == Has{"log is not an audit log"});
}

TEST_CASE("a report gives the line that would allow each kind of refusal") {
  CHECK(lines_for({tunnel("a.test", Reason::not_listed), tunnel("a.test:80", Reason::not_listed)}) == "a.test");
  CHECK(lines_for({tunnel("a.test:22", Reason::not_listed)}) == "a.test:22");
  CHECK(lines_for({tunnel("a.test", Reason::port_not_listed)}) == "a.test:443");
  CHECK(lines_for({tunnel("[2001:db8::1]:22", Reason::not_listed)}) == "[2001:db8::1]:22");
  CHECK(lines_for({lookup("a.test")}) == "a.test  # for a port other than the default ones, write a.test:PORT");
  CHECK(lines_for({tunnel("10.0.0.5", Reason::not_listed)}) ==
        "10.0.0.5\n# This needs a flag, and no line: --allow-private 10.0.0.5");
  CHECK(lines_for({tunnel("db.test", Reason::private_address)}) ==
        "# This needs a flag, and no line: --allow-private db.test");
  AuditRecord fronted = tunnel("a.test", Reason::sni_mismatch);
  fronted.server_name = Host::parse("b.test");
  fronted.hello_refusal = Reason::not_listed;
  CHECK(lines_for({fronted}) == "b.test");

  CHECK(lines_for({request("POST", "a.test", "/v1/items")}) == "POST a.test/v1/items");
  CHECK(lines_for({request("POST", "a.test", "/v1/items")}, {}, AuditFormat::squid)
            .starts_with("POST a.test/v1/items  #"));
  CHECK(lines_for({request("PUT", "a.test:81", "/x")}, rules_of("GET a.test:81"), AuditFormat::squid) ==
        "PUT a.test:81/x");
  CHECK(lines_for({request("POST", "a.test", "")}).starts_with("POST a.test  # it allows every path"));
  CHECK(lines_for({request("GET", "a.test", "/r.git/info/refs")}).starts_with("git-fetch a.test/r  #"));
  for (const AuditRecord& push :
       {request("GET", "a.test", "/r.git/info/refs"), request("POST", "a.test", "/r/git-receive-pack")})
    CHECK(
        lines_for({push}, rules_of("git-fetch a.test/r")).starts_with("git-push a.test/r  # it allows every ref"));
}

TEST_CASE("a report gives no line for what no rule can allow, or what the rules allow already") {
  for (const Reason reason : {Reason::ssrf_floor, Reason::excepted, Reason::over_budget, Reason::ambiguous_path,
                              Reason::grant_required, Reason::request_not_listed, Reason::sni_mismatch})
    CHECK(lines_for({tunnel("a.test", reason)}) == "");
  for (const AuditFormat format : {AuditFormat::json, AuditFormat::squid}) {
    for (const char* host : {"localhost", "169.254.169.254", "[::1]"})
      CHECK(lines_for({tunnel(host, Reason::not_listed)}, {}, format) == "");
    CHECK(lines_for({tunnel("a.test", Reason::grant_required)}, {}, format) == "");
    CHECK(lines_for({tunnel("a.test", Reason::ssrf_floor)}, rules_of("a.test"), format) == "");
    CHECK(lines_for({tunnel("a.test", Reason::not_listed)}, rules_of("a.test"), format) == "");
    CHECK(lines_for({tunnel("a.test", Reason::not_listed)}, rules_of("!a.test"), format) == "");
    CHECK(lines_for({tunnel("a.test", Reason::not_listed)}, rules_of("b.test"), format) == "a.test");
  }
  CHECK(lines_for({lookup("a.test"), tunnel("a.test", Reason::ssrf_floor)}) == "");
}

TEST_CASE("a line that a report suggests is one rule for one host, whatever the log holds") {
  CHECK(lines_for({request("GET", "a.test", "/x#y *")}) == "GET a.test/x%23y%20%2A");
  CHECK(lines_for({request("GET", "a.test", "/x\n*")}) ==
        "GET a.test  # it allows every path, since no rule can name this one");
  CHECK(lines_for({request("GET *\nGET", "a.test", "/x")}) == "ANY a.test/x  # it allows every method");
  CHECK(lines_for({request("GET", "203.0.113.0", "/24")}) == "GET 203.0.113.0:443/24");
  for (const char* host : {"a.test\n*", "*", ".test", "@github", "0.0.0.0/0", "~.*", "a.test:*", "!a.test"}) {
    std::string line = log_of({tunnel("a.test", Reason::not_listed)});
    line.replace(line.find("\"a.test\""), 8, json_string(host));
    CHECK(shown(report_on({line}), "lines") == "");
    CHECK(shown(report_on({line}), "refused").starts_with(quote(host) + "|1|"));
  }
}

TEST_CASE("a report names the rules that no request has needed") {
  CHECK(as_plain_text(report_on({""})) == Has{"No list was given"});
  CHECK(unused_by({tunnel("x.a.test")}, ".a.test\n# Note.\nb.test\n!c.test") == "b.test|list:3");
  CHECK(unused_by({tunnel("pypi.org")}, "@pypi") == "files.pythonhosted.org|@pypi:3");
  CHECK(unused_by({tunnel("a.test:22", Reason::port_not_listed)}, "a.test") == "a.test|list:1");
  AuditRecord fronted = tunnel("a.test");
  fronted.server_name = Host::parse("b.test");
  CHECK(unused_by({fronted}, "a.test\nb.test") == "");

  const std::string rules = "GET a.test/a/**\nGET a.test/b/**\nPUT a.test\ngit-fetch a.test/r";
  CHECK(unused_by({request("GET", "a.test", "/b/c", Reason::listed),
                   request("GET", "a.test", "/r/info/refs", Reason::listed)},
                  rules) == "GET a.test/a/**|list:1\nPUT a.test|list:3");
  AuditRecord read_two_ways = request("GET", "a.test", "/a%2Fb", Reason::listed);
  read_two_ways.rule = "list:1";
  CHECK(unused_by({read_two_ways}, "GET a.test/*\nGET a.test/a/b\nGET a.test/c") == "GET a.test/c|list:3");
  AuditRecord without_path = request("GET", "a.test", "", Reason::listed);
  CHECK(unused_by({without_path}, rules) == "PUT a.test|list:3");
  without_path.rule = "list:2";
  CHECK(unused_by({without_path}, rules) == "GET a.test/a/**|list:1\nPUT a.test|list:3\ngit-fetch a.test/r|list:4");
}

TEST_CASE("a list without a report's unused rules, and with its lines, allows all that was asked for") {
  Dice dice{21};
  const Strings hosts{"a.test", "x.a.test", "b.test", "203.0.113.7"};
  const Strings choices{"a.test",       ".a.test",        "*.a.test:22",   "b.test:22",     "203.0.113.0/24",
                        "GET b.test/x", "GET,PUT b.test", "PUT .a.test/*", "~[a-z]\\.test", "GET x.a.test:22/y"};
  const Tiers tiers;
  for (int round = 0; round < 60; ++round) {
    Strings rules{dice.one_of(choices), dice.one_of(choices), dice.one_of(choices), dice.one_of(choices)};
    std::ranges::sort(rules);
    rules.erase(std::ranges::unique(rules).begin(), rules.end());
    const Rules given = rules_of(join(rules, "\n"));
    const auto decide = [&](const Rules& by, const AuditRecord& record) {
      const RequestSummary summary{{record.method}, record.path};
      return Policy{tiers, {by.list.get()}}.decide(*record.target, &summary);
    };
    Records asked;
    Records logged;
    for (int count = 0; count < 5; ++count) {
      AuditRecord record = request(dice.one_of<std::string>({"GET", "PUT"}),
                                   dice.one_of(hosts) + dice.one_of<std::string>({":443", ":22"}),
                                   dice.one_of<std::string>({"/x", "/y"}));
      asked.push_back(record);
      const Decision decision = decide(given, record);
      record.outcome = decision.verdict.reason;
      record.is_inspected = decision.needs_inspection;
      if (!record.is_inspected) record.path.clear();
      logged.push_back(record);
    }
    const Report report = report_on({log_of(logged)}, given);
    for (const std::string& row : lines_of(shown(report, "unused")))
      std::erase(rules, row.substr(0, row.find('|')));
    const std::string lines = shown(report, "lines");
    const Rules mended = rules_of(join(rules, "\n") + '\n' + (lines == "absent" ? "" : lines));
    for (const AuditRecord& record : asked)
      REQUIRE_MESSAGE(decide(mended, record).verdict.allowed(), as_plain_text(report));
  }
}

TEST_CASE("the text of a log stays text in each format of a report") {
  AuditRecord reached = tunnel("a.test");
  reached.rule = "<b>\x1b[2J";
  const Report report =
      report_on({log_of({reached, request("GET", "a.test", "/\x1b]0;\xe2\x80\xae<script>&\"`|\n# x")})});
  CHECK(as_plain_text(report) == Has{R"(GET a.test:443/\x1b]0;\xe2\x80\xae<script>&"`|\x0a# x)"});
  CHECK(as_markdown(report) == Has{R"(| `GET a.test:443/\x1b]0;\xe2\x80\xae\x3cscript\x3e&"\x60\x7c\x0a# x` |)"});
  CHECK(as_html(report) == Has{R"(\xae&lt;script&gt;&amp;&quot;`|\x0a# x</code>)"});
  CHECK(as_html(report) == Has{R"(<code>&lt;b&gt;\x1b[2J</code>)"});

  const std::string squids =
      "1769853600.000 1 ::1 TCP_DENIED/403 9 GET https://me:secret@a.test/p?secret - HIER_NONE/- -";
  CHECK(shown(report_on({squids}), "refused").starts_with("GET a.test:443/p|1|"));
}

TEST_CASE("a report in Markdown fits a CI summary, however many and long its rows are") {
  Report report = report_on({""});
  Section full{"id", "Title", "", {{"A", Column::Kind::literal}, {"B", Column::Kind::literal}}};
  full.rows.assign(300, {{std::string(1200, '|'), std::string(1200, '|')}});
  report.sections.assign(6, full);
  const std::string markdown = as_markdown(report);
  CHECK(markdown.size() < 900 * 1024);
  CHECK(markdown.ends_with("And 286 more, which the text format lists.\n"));
}

TEST_CASE("a report's tables stay bounded, keep busy hosts, and count what they drop") {
  SubjectTable table;
  const std::string long_path(8000, 'p');
  const size_t flood = 2 * SubjectTable::max_text_bytes / long_path.size();
  table.add({"upload.test"}, {.requests = 1, .bytes_up = 1 << 20});
  for (size_t count = 0; count < flood; ++count) table.add({.host = std::to_string(count), .path = long_path}, {1});
  for (size_t count = 0; count < SubjectTable::max_subjects; ++count) table.add({"n" + std::to_string(count)}, {1});
  table.add({"late.test"}, {3});
  const std::vector<const SubjectTable::Entry*> kept = table.most_requests_first();
  CHECK(kept.size() <= SubjectTable::max_subjects);
  CHECK(kept.size() + table.left_out() == flood + SubjectTable::max_subjects + 2);
  CHECK(kept.at(0)->first.host == "late.test");
  CHECK(std::ranges::any_of(kept, [](const auto* entry) { return entry->first.host == "upload.test"; }));
}

TEST_CASE("a report drops open lines past its limit, and says how many") {
  OpenRequests requests;
  LogRecord record;
  record.path.assign(size_t{1} << 20, 'p');
  for (int count = 0; count < 70; ++count) requests.note_open(record);
  CHECK(requests.take_unended().size() == 63);
  CHECK(requests.dropped() == 7);
}

}  // namespace postern::test
