#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "tests/fault/confinement.hpp"
#include "tests/fault/crowd.hpp"
#include "tests/fault/injector.hpp"
#include "tests/support/dice.hpp"

namespace postern::test {

TEST_CASE("whichever system call of the set-up fails, no workload starts with a protection missing" *
          doctest::test_suite("unsanitized")) {
  const TempFolder workspace;
  REQUIRE(shell("git init -q", workspace.path()).status == 0);
  const Strings run{"run",
                    "--workspace",
                    workspace.path(),
                    "--allowlist",
                    workspace.write("list", "example.test"),
                    "--timeout",
                    "20s",
                    "--",
                    "/bin/sh",
                    "-c",
                    look_around};
  remove_tree(workspace / ".git/hooks");
  const Injected sound = run_with_fault(run, std::nullopt);
  INFO(sound.ran.err);
  REQUIRE(sound.ran.status == 0);
  REQUIRE(sound.ran.out == Has{"/sandbox/canary: Permission denied"});

  Dice dice{1};
  std::map<Ending, size_t> endings;
  const auto try_fault = [&](const Fault& fault) {
    ::rmdir((workspace / ".git/hooks").c_str());  // Postern must make it, to guard it.
    const Injected tried = run_with_fault(run, fault);
    INFO(tried.describe(fault));
    ++endings[check_ending(sound.ran, tried, fault)];
  };
  for (const auto& [call, count] : sound.calls) {
    for (size_t occurrence = 0; occurrence < count; ++occurrence) {
      if (!is_thorough() && dice.below(count) >= 2) continue;
      try_fault({call, occurrence, occurrence % 2 == 0 ? ENOMEM : EPERM});
    }
  }
  MESSAGE(endings[Ending::refused], " faults refused the run, ", endings[Ending::stalled], " held it up, and ",
          endings[Ending::unharmed], " left its protections as they were");
  CHECK(endings[Ending::refused] > 50);
  CHECK(run_with_fault(run, std::nullopt).ran.out == sound.ran.out);
  CHECK(runs_clear_all_cgroups());
}

TEST_CASE("a start without memory says so, also before main()" * doctest::test_suite("unsanitized")) {
  const Injected sound = run_with_fault({"--version"}, std::nullopt);
  size_t explained = 0;
  for (size_t occurrence = 0; occurrence < sound.calls.at(SYS_mmap); ++occurrence) {
    const Fault fault{SYS_mmap, occurrence, ENOMEM};
    const Injected tried = run_with_fault({"--version"}, fault);
    INFO(tried.describe(fault));
    check_ending(sound.ran, tried, fault);
    if (tried.ran.err == Has{"out of memory"}) ++explained;
  }
  CHECK(explained > 0);
}

TEST_CASE("a run whose proxy could not confine itself says so, in its warning and its evidence" *
          doctest::test_suite("unsanitized")) {
  const Strings run{"run", "--allow", "example.test", "--evidence", "-", "--", "true"};
  const Injected sound = run_with_fault(run, std::nullopt);
  CHECK(field(sound.ran.out, "/evidence/helpers/proxy") == R"({"seccomp":true,"landlock":true})");
  CHECK(sound.ran.err != Has{"proxy_unconfined"});

  // The proxy and the sandbox start side by side, so which of the calls is the proxy's has to be tried.
  Ran without_landlock{};
  for (size_t tries = 0; tries < 40 && without_landlock.out != Has{R"("landlock":false)"}; ++tries)
    without_landlock = run_with_fault(run, Fault{SYS_landlock_restrict_self, tries % 2, EPERM}).ran;
  CHECK(without_landlock.status == 0);
  CHECK(without_landlock.err == Has{"proxy_unconfined: the proxy has no Landlock"});
  CHECK(field(without_landlock.out, "/evidence/degradedReasons") == Has{"proxy_unconfined"});
}

}  // namespace postern::test
