#include "selftest/smoke/results.hpp"
#include "tests/support/programs.hpp"

namespace postern::test {

TEST_CASE("the smoke makes only the checks that are picked, and an id that it lacks fails") {
  const Ran ran = run_postern({"smoke", "egress", "preview", "--only", "P3,PP11", "--only", "P99"});
  const Strings lines = lines_of(ran.out);
  REQUIRE(lines.size() == 4);
  CHECK(lines[0].starts_with("PASS: P3 "));
  CHECK(lines[1].starts_with("PASS: PP11 "));
  CHECK(lines[2].starts_with("FAIL: P99 "));
  CHECK(ran.status == 1);
}

TEST_CASE("picked checks of the smoke cannot be recorded for the gate") {
  const TempFolder folder;
  CHECK(run_postern({"smoke", "egress", "--only", "P0", "--record", "--gate", folder / "gate"}).status == 2);
  CHECK_FALSE(exists(folder / "gate"));
  CHECK(run_postern({"smoke", "worker", "--only", "W1"}).err == Has{"cannot pick from the group worker"});
  CHECK(run_postern({"smoke", "--only", ","}).err == Has{"names no check"});

  smoke::SmokeResults results{{{"egress", {"P0", "title", smoke::Finding::Status::passed, ""}}}};
  CHECK(field(results.artifact({}), "/status") == "GO");
  results.is_partial = true;
  CHECK(field(results.artifact({}), "/status") == "NO_GO");
}

}  // namespace postern::test
