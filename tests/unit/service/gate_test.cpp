#include <unistd.h>

#include "allowlist/ceiling.hpp"
#include "allowlist/reader.hpp"
#include "base/hash.hpp"
#include "runner/programs/embedded.hpp"
#include "selftest/smoke/results.hpp"
#include "service/gate/artifacts.hpp"
#include "service/gate/decision.hpp"
#include "service/supervisor/prober.hpp"
#include "tests/support/support.hpp"

namespace postern::test {
namespace {

using Status = smoke::Finding::Status;

// Returns its path.
std::string record_artifact(const TempFolder& gate, const std::string& group, const Hashes& hashes,
                            Status status = Status::passed, Profile profile = Profile::production) {
  const std::string artifact = smoke::SmokeResults{{{group, {"X1", "", status, ""}}}, profile}.artifact(hashes);
  const std::string name = artifact_path(".", group, hashes);
  gate.write(name + ".sig", seal_artifact(gate.path(), artifact));
  return gate.write(name, artifact);
}

}  // namespace

TEST_CASE("a decision takes two different approvers, of the record as it is") {
  const TempFolder gate;
  const std::string text = "# Why\n\n" + std::string(approving_line) + '\n';
  const auto is_go = [&] { return decision_problems(gate.path()).empty(); };
  CHECK_FALSE(is_go());
  const std::string record = gate.write("decision.md", text);
  const std::vector keys{PrivateKey::generate(), PrivateKey::generate(), PrivateKey::generate(),
                         PrivateKey::generate()};
  gate.write("approvers/first.pub", keys[0].public_pem() + keys[1].public_pem());
  gate.write("approvers/first-again.pub", keys[0].public_pem());
  gate.write("approvers/second.pub", keys[2].public_pem());
  for (const size_t signer : {0, 1, 3})
    gate.write("signatures/" + std::to_string(signer) + ".sig", approve_decision(record, keys[signer]));
  CHECK_FALSE(is_go());
  gate.write("signatures/2.sig", approve_decision(record, keys[2]));
  CHECK(is_go());

  gate.write("decision.md", "\xef\xbb\xbf# Why\r\n\r\n" + std::string(approving_line) + "\r\n");
  CHECK(is_go());
  gate.write("decision.md", text + "And more.\n");
  CHECK_FALSE(is_go());
  CHECK(error_of([&] { approve_decision(gate.write("other.md", "Decision: reject\n"), keys[0]); }) ==
        Has{"lacks the line"});
}

TEST_CASE("artifacts count only whole, unedited, and for the very programs that were tried") {
  const TempFolder gate;
  const auto problems = [&](const Hashes& hashes) { return join(artifact_problems(gate.path(), hashes), "; "); };
  const Hashes earlier{{"postern", "1"}};
  const Hashes later{{"postern", "2"}};
  record_artifact(gate, "hostile", earlier);
  CHECK(problems(earlier) == Has{"no worker artifact"});
  const std::string earlier_worker = record_artifact(gate, "worker", earlier);
  CHECK(problems(later) == Has{"no hostile artifact"});
  record_artifact(gate, "hostile", later);
  const std::string path = record_artifact(gate, "worker", later);
  CHECK(problems(later) == "");
  CHECK(problems(earlier) == "");

  const std::string name = path.substr(gate.path().size() + 1);
  record_artifact(gate, "worker", later, Status::passed, Profile::dev_allows_degraded);
  CHECK(problems(later) == Has{"marked NO_GO"});
  record_artifact(gate, "worker", later, Status::skipped);
  CHECK(problems(later) == Has{"X1 was not passed"});
  gate.write(name, smoke::SmokeResults{{{"worker", {"X1", "", Status::passed, ""}}}}.artifact(later));
  CHECK(problems(later) == Has{"has been edited"});
  for (const std::string suffix : {"", ".sig"})
    gate.write(name + suffix, read_file(earlier_worker + suffix, 65536));
  CHECK(problems(later) == Has{"of other programs"});
}

TEST_CASE("artifacts are bound to the programs in gvisor-bin too, where runsc has that folder") {
  const TempFolder gate;
  const TempFolder programs;
  const HostSettings host{.runtime = "runsc", .runsc = programs.write("runsc", "runsc"), .chromium = "/dev/null"};
  const auto record = [&](const Hashes& hashes) {
    for (const char* group : {"hostile", "worker"}) record_artifact(gate, group, hashes);
  };
  const auto is_go = [&] { return artifact_problems(gate.path(), hashes_in_use(host)).empty(); };

  // What is recorded by a release that knows of no such folder.
  Hashes earlier = embedded_hashes();
  earlier.insert(service_hashes().begin(), service_hashes().end());
  earlier.insert(
      {{"postern", sha256_of_file("/proc/self/exe")}, {"runsc", sha256("runsc")}, {"chromium", sha256("")}});
  record(earlier);
  CHECK(is_go());

  programs.write("gvisor-bin/gvisor_sentry", "a kernel");
  CHECK_FALSE(is_go());
  record(hashes_in_use(host));
  CHECK(is_go());
  programs.write("gvisor-bin/gvisor_sentry", "another kernel");
  CHECK_FALSE(is_go());
  programs.write("gvisor-bin/gvisor_sentry", "a kernel");
  CHECK(is_go());
  programs.write("gvisor-bin/helper", "");
  CHECK_FALSE(is_go());

  // A folder that cannot be read in full does not pass for no folder.
  REQUIRE(::symlink("nowhere", (programs / "gvisor-bin/link").c_str()) == 0);
  CHECK_FALSE(is_go());
  remove_tree(programs / "gvisor-bin");
  CHECK(is_go());
}

TEST_CASE("gvisor-bin is looked for beside runsc itself, and not beside a link to it") {
  const TempFolder folder;
  const std::string runsc = folder.write("release/runsc", "runsc");
  folder.write("release/gvisor-bin/gvisor_sentry", "a kernel");
  REQUIRE(::symlink(runsc.c_str(), (folder / "runsc").c_str()) == 0);
  CHECK(gvisor_hashes(folder / "runsc")["gvisorBin"] == sha256(sha256("a kernel") + "  gvisor_sentry\n"));
}

TEST_CASE("a ceiling covers a rule only if it allows all that the rule does") {
  ListReader reader;
  reader.add_text(".a.test\n*.b.test:1-100\n*.b.test:101-200\n203.0.113.0/24\n~c[0-9]\\.test\n!no.a.test\n",
                  "ceiling");
  const Ceiling ceiling{reader.finish(), Ports::web()};
  for (const char* rule : {"a.test", ".x.a.test", "*.a.test:443", ".x.b.test:50-150", "203.0.113.128/25", "c1.test",
                           "~c[0-9]\\.test", "!other.test"}) {
    CHECK_MESSAGE(ceiling.covers(parse_rule(rule)), rule);
  }
  for (const char* rule : {"xa.test", ".test", "a.test:22", "a.test:*", ".b.test:80", "*.b.test:200-201",
                           "203.0.112.0/23", "no.a.test", "~c.*", "*"}) {
    CHECK_MESSAGE(!ceiling.covers(parse_rule(rule)), rule);
  }
}

TEST_CASE("probes that are asked for while others are under way follow those, once") {
  int rounds = 0;
  Prober prober{[&] { return std::vector<Primitive>{{std::to_string(++rounds), true, "", ""}}; }};
  for (int asked = 0; asked < 3; ++asked) prober.start();
  CHECK(prober.take_findings().at(0).name == "1");
  CHECK(prober.take_findings().at(0).name == "2");
  CHECK_FALSE(wait_readable(prober.fd(), Clock::now() + 100ms));
}

}  // namespace postern::test
