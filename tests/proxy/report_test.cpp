#include "tests/support/wire.hpp"

namespace postern::test {
namespace {

const std::string record =
    R"({"time":"2026-01-31T10:00:00.000Z","event":"end","host":"a.test","port":443,"decision":"allow"})"
    "\n";

}  // namespace

TEST_CASE("report reads what the proxy has written, and its lines then allow the refused") {
  for (const std::string format : {"json", "squid"}) {
    CAPTURE(format);
    const std::string rules = "wanted.test\nidle.test\nmetadata.test\n";
    Proxy proxy{rules, {"--audit-format", format}};
    CHECK(proxy.get("wanted.test") == "200");
    CHECK(proxy.get("other.test:8080") == "403 not_listed");
    CHECK(proxy.get("metadata.test") == "403 ssrf_floor");
    std::string log;
    for (const char* host : {"wanted.test", "other.test", "metadata.test"}) log += proxy.record_with(host) + '\n';

    const TempFolder folder;
    const Ran ran = run_postern({"report", "--allowlist", folder.write("list", rules), folder.write("log", log)});
    CHECK(ran.status == 0);
    CHECK(ran.out == Has{"Requests: 3   Allowed: 1   Refused: 2"});
    CHECK(ran.out == Has{"you trust.\n  other.test:8080\n\nReached"});
    CHECK(ran.out == Has{"No request needed 1 of the 3 rules.\n  Rule       Written at\n  idle.test  "});
    CHECK(Proxy{"  other.test:8080\n"}.get("other.test:8080") == "200");
  }
}

TEST_CASE("report reads rotated, compressed and piped logs, each once") {
  const TempFolder folder;
  for (const char* name : {"log", "log.1", "log.2"}) folder.write(name, record);
  const auto report = [&](const std::string& script) { return shell(script, folder.path()); };
  CHECK(report("gzip log.2; : >log.3; postern report log* ./log - <log").out == Has{"Requests: 4 "});
  CHECK(report("head -c -4 log.2.gz | postern report -").out == Has{"1  its compressed data is cut short"});
  // In UTF-16, one of these has a pair of surrogates across the end of a read.
  for (const std::string start : {"", "x"}) {
    std::string wide = start;
    for (int count = 0; count < 20'000; ++count) wide += "\U0001F600";
    folder.write("wide", wide + '\n' + record);
    CHECK(report("iconv -f UTF-8 -t UTF-16 wide | postern report -").out == Has{"Requests: 1 "});
  }
  CHECK(report("postern report --format html log.3").out.ends_with("</html>\n"));
  CHECK(report("postern report --format markdown log").out == Has{"| `a.test:443` | 1 |"});
}

TEST_CASE("report names a file that it cannot use, and then prints nothing") {
  const TempFolder folder;
  const std::string log = folder.write("log", record);
  for (const auto& [file, problem] : {std::pair{folder / "missing", "No such file"},
                                      {folder.path(), "Is a directory"},
                                      {folder.write("list", "a.test\n"), "is not an audit log"}}) {
    const Ran ran = run_postern({"report", log, file});
    CHECK(ran.status == 2);
    CHECK(ran.out == "");
    CHECK(ran.err == Has{file});
    CHECK(ran.err == Has{problem});
  }
  CHECK(run_postern({"report"}).err == Has{"there is no log to read"});
  CHECK(run_postern({"report", "--format", "pdf", log}).err == Has{"not one of text, markdown, html"});
}

TEST_CASE("report takes the rules of a run's files, and a project's only once they are trusted") {
  const TempFolder folder;
  folder.write("log", record);
  folder.write("ci/run.toml",
               "timeout = '1m'\nsecret = ['UNSET']\nallowlist = 'list'\nallow = ['a.test', 'b.test']\n");
  folder.write("ci/list", "c.test\n");
  folder.write("project/postern.toml", "allow = ['d.test']\n");
  const auto report = [&](const std::string& script) {
    return shell("export XDG_STATE_HOME=$PWD/state; " + script, folder.path());
  };
  CHECK(report("postern report --config ci/run.toml --allow e.test log").out ==
        Has{"  c.test  ci/list:1\n  b.test  ci/run.toml:4\n  e.test  --allow:1\n"});
  CHECK(report("postern report --project project log").err == Has{"project_untrusted"});
  CHECK(report("postern trust project; postern report --project project log").out == Has{"  d.test  "});
}

}  // namespace postern::test
