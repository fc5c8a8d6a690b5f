#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/hash.hpp"
#include "base/privilege.hpp"
#include "runner/limits/cgroup_parent.hpp"
#include "tests/support/programs.hpp"

namespace postern::test {
namespace {

struct Recorded {
  TempFolder folder;
  Strings run{postern_program(), "run", "--evidence", folder / "result"};

  std::string result(const std::string& pointer) const { return field(folder.read("result"), pointer); }

  // "OUTCOME STATUS"
  std::string ending(const Strings& arguments) const {
    const Ran ran = Running{run + arguments}.finish();
    CHECK(result("/exitCode") == std::to_string(ran.status));
    CHECK(schema_errors("result", folder.read("result")) == "");
    return result("/outcome") + ' ' + std::to_string(ran.status);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Recorded, "the ways to end are told apart") {
  CHECK(ending({"--", "sh", "-c", "exit 137"}) == "exited 137");
  CHECK(ending({"--", "sh", "-c", "kill -9 $$"}) == "signaled 137");
  CHECK(ending({"--timeout", "100ms", "--", "sh", "-c", "trap '' TERM; sleep 100"}) == "timeout 124");
  CHECK(ending({"--", "no-such-program"}) == "failed_to_start 127");
  CHECK(ending({"--", "/etc/passwd"}) == "failed_to_start 126");
  CHECK(ending({"--allow", "*bad", "--", "true"}) == "failed_to_start 125");
}

TEST_CASE_FIXTURE(Recorded, "a limit is enforced and read back, or the run is refused") {
  const std::string outcome =
      ending({"--memory", "32M", "--pids", "20", "--cpus", "1.5", "--", "python3", "-c", "'x' * (128 << 20)"});
  if (!find_cgroup_parent().has("cpu") && !is_host_root()) {
    CHECK(outcome == "failed_to_start 125");
    CHECK(result("/error/code") == "limit_unavailable");
  } else {
    CHECK(outcome == "oom 137");
    CHECK(result("/evidence/cgroup/memoryMaxBytes") == "33554432");
    CHECK(result("/evidence/cgroup/pidsMax") == "20");
    CHECK(std::stod(result("/evidence/cgroup/cpus")) == 1.5);
    CHECK(std::stoul(result("/evidence/cgroup/memoryPeakBytes")) > 16U << 20);
  }
}

TEST_CASE_FIXTURE(Recorded, "--disk is refused on a folder that has no quota, and production too") {
  const TempFolder workspace;
  CHECK(ending({"--workspace", workspace.path(), "--disk", "1M", "--", "true"}) == "failed_to_start 125");
  CHECK(result("/error/code") == "limit_unavailable");
  CHECK(ending({"--workspace", workspace.path(), "--profile", "production", "--", "true"}) ==
        "failed_to_start 125");
  CHECK(result("/error/code") == "production_unavailable");
  CHECK(sandboxed({"--workspace", workspace.path()}, "true").err == Has{"sandbox_degraded: "});
}

TEST_CASE_FIXTURE(Recorded, "evidence agrees with what the workload itself sees") {
  const Ran ran =
      Running{
          run +
          Strings{
              "--allow", "example.test", "--disk", "8M", "--", "sh", "-c",
              "stat -Lc %i /proc/self/ns/net /proc/self/ns/pid; sha256sum </sandbox/init | cut -c-64\n"
              "head -c 1048576 /dev/zero >file; curl -so /dev/null example.test; curl -so /dev/null other.test"}}
          .finish();
  CHECK(lines_of(ran.out) == Strings{result("/evidence/namespaces/net"), result("/evidence/namespaces/pid"),
                                     result("/evidence/hashes/runtime")});
  CHECK(result("/evidence/hashes/seccompPolicy") == sha256_of_file(conf_file("seccomp.policy")));
  CHECK(result("/evidence/quota/workspace/maxBytes") == "8388608");
  CHECK(std::stoul(result("/evidence/quota/workspace/usedBytes")) >= 1048576);
  CHECK(result("/evidence/network/allowed") ==
        R"([{"host":"example.test","port":80,"reason":"listed","requests":1}])");
  CHECK(result("/evidence/network/refused/0/host") == "other.test");
  CHECK(result("/evidence/hostUserId") == (is_host_root() ? "65520" : std::to_string(::getuid())));
  std::string forged = folder.read("result");
  CHECK(schema_errors("result", forged.replace(forged.find("\"mode\":2"), 8, "\"mode\":0")) != "");
}

TEST_CASE("bubblewrap can be pinned") {
  CHECK(run_postern({"run", "--bwrap-sha256", sha256_of_file("/usr/bin/bwrap"), "--", "true"}).status == 0);
  const Ran ran = run_postern({"run", "--bwrap-sha256", sha256("another"), "--", "true"});
  CHECK(ran.status == 125);
  CHECK(ran.err == Has{"not the pinned"});
}

TEST_CASE_FIXTURE(Recorded, "a signal reaches the workload, and one that ignores it is killed") {
  const auto stopped = [&](const std::string& trap, int signal) {
    Running running{run + Strings{"--", "bash", "-c", trap + "; echo up; read -r"}};
    running.await_out("up");
    running.process().signal(signal);
    wait_readable(running.process().ended_fd(), Clock::now() + patience);
    return std::to_string(running.finish().status) + ' ' + result("/outcome");
  };
  CHECK(stopped("true", SIGTERM) == "143 cancelled");
  CHECK(stopped("trap 'exit 3' INT", SIGINT) == "3 exited");
  CHECK(stopped("trap '' TERM", SIGTERM) == "137 cancelled");
}

TEST_CASE("the cgroups that the tests look for include those of their own live runs") {
  SKIP_IF(find_cgroup_parent().folders.empty(), "this user may make no cgroup");
  Running run{{postern_program(), "run", "--", "sh", "-c", "echo started; cat"}};
  run.await_out("started");
  CHECK_FALSE(run_cgroups().empty());
}

TEST_CASE("a run that is stopped at any moment leaves no process and no cgroup") {
  const Strings earlier = run_cgroups();
  const std::string marker = "765.432" + std::to_string(::getpid());
  for (int round = 0; round < 40; ++round) {
    Running run{{postern_program(), "run", "--", "sh", "-c", "setsid sleep " + marker + " & wait"}};
    std::this_thread::sleep_for(round * 1ms);
    run.process().signal(SIGTERM);
    REQUIRE(run.finish().status == 143);
    REQUIRE(processes_with(marker).empty());
  }
  for (const std::string& path : run_cgroups())
    CHECK_MESSAGE(eventually([&] { return std::ranges::count(earlier, path) > 0 || !exists(path); }), path);
}

TEST_CASE("standard streams pass byte for byte") {
  const TempFolder folder;
  const Ran ran = shell(R"(
    head -c 5000000 /dev/urandom >data
    postern run -- cat <data 2>/dev/null | cmp - data
    postern run -- sh -c 'echo out >/dev/stdout; echo err >/dev/stderr' >out 2>err
    cat out; tail -1 err
    postern run -- sh -c 'for i in 1 2; do echo o$i; echo e$i >&2; done' 2>&1 | tail -4 | xargs
    postern run -- yes 2>/dev/null | head -1; echo "${PIPESTATUS[0]}"
    postern run -- true <&- >&- 2>&- && echo closed
    postern run -- echo lost 2>&1 >/dev/full | grep -c output_lost
    postern run printf '%s|' -- '[a,b]' '' --allow 2>/dev/null)",
                        folder.path());
  CHECK(ran.out == "out\nerr\no1 e1 o2 e2\ny\n141\nclosed\n1\n--|[a,b]||--allow|");
}

TEST_CASE_FIXTURE(Recorded, "only --env and --secret enter, and a secret's value shows nowhere") {
  Running running{
      run + Strings{"--env", "A=b=c", "--secret", "TOKEN", "--", "sh", "-c", "echo $A $TOKEN $OTHER.; cat"},
      {"TOKEN=s3cr3t-value", "OTHER=mine"}};
  running.await_out("b=c s3cr3t-value .");
  CHECK(processes_with("s3cr3t-value").empty());
  CHECK(running.finish().err != Has{"s3cr3t"});
  CHECK(folder.read("result") != Has{"s3cr3t"});
  CHECK(run_postern({"run", "--secret", "UNSET", "--", "true"}).err == Has{"\"UNSET\" is not set"});
  CHECK(run_postern({"run", "--secret", "A=s3cr3t", "--", "true"}).err != Has{"s3cr3t"});
}

TEST_CASE("bad flags are status 125, and name the flag") {
  for (const Strings& flags : {Strings{"--memory", "lots"},
                               {"--timeout", "0"},
                               {"--network", "host"},
                               {"--cpus", "nan"},
                               {"--pids", "1"},
                               {"--workspace", ""},
                               {"--no-such"},
                               {"--image", "x"},
                               {"--allow", "--network"}}) {
    const Ran ran = run_postern(Strings{"run"} + flags + Strings{"--", "echo", "ran"});
    CHECK(ran.status == 125);
    CHECK(ran.out == "");
    CHECK(ran.err == Has{flags[0]});
  }
}

TEST_CASE("a slip on the command line gets advice") {
  const TempFolder folder;
  folder.write("list.txt", "example.test");
  folder.write("script", "#!/bin/none");
  for (const auto& [words, advice] : std::vector<std::pair<std::string, std::string>>{
           {"run --alow a.test -- true", "(--allow?)"},
           {"--allow a.test run -- true", "options go after the command"},
           {"run --allow a.test b.test -- true", "repeat the option"},
           {"run --allow list.txt -- true", "--allowlist reads the file"},
           {"run --allow a.test --network off -- true", "the rules allow nothing"},
           {"run -- 'ls -l'", "sh -c"},
           {"run --workspace . -- ./script", "its #! line"},
           {"proxy --allow a.test --listen 127.0.0.1:3130 --admin 127.0.0.1:3130", "name another port"}}) {
    CHECK(shell("chmod +x script; postern " + words, folder.path()).err == Has{advice});
  }
}

TEST_CASE("the smoke's artifact and the doctor's verdict say what happened") {
  const TempFolder folder;
  const Ran smoke = run_postern({"smoke", "egress", "--json", folder / "smoke"});
  CHECK(smoke.status == 0);
  CHECK(schema_errors("smoke", folder.read("smoke")) == "");
  CHECK(smoke.out.ends_with('\n' + field(folder.read("smoke"), "/passed") + " passed, 0 failed\n"));
  CHECK(run_postern({"smoke", "egress", "--bwrap", "/bin/true"}).status == 1);

  const Ran doctor = run_postern({"doctor", "--json", "--state", folder.path()});
  CHECK(doctor.status == 1);
  CHECK(field(doctor.out, "/status") == "NO_GO");
  CHECK(field(doctor.out, "/checks/quota/detail") == Has{"no_project_quota"});
  CHECK(field(doctor.out, "/checks/quota/fix") == Has{"prjquota"});
  for (const std::string name : {"bubblewrap", "namespaces", "seccomp", "landlock", "cancel"})
    CHECK(field(doctor.out, "/checks/" + name + "/status") == "GO");
  CHECK(field(doctor.out, "/checks/proxy/status") == (is_sanitized() ? "NO_GO" : "GO"));
}

TEST_CASE_FIXTURE(Recorded, "the deadline holds while Postern is stopped") {
  const std::string marker = "543.21" + std::to_string(::getpid());
  Running running{run + Strings{"--timeout", "1s", "--", "sh", "-c", "echo up; exec sleep " + marker}};
  running.await_out("up");
  running.process().signal(SIGSTOP);
  CHECK(eventually([&] { return processes_with(marker).size() == 1; }));  // Postern alone.
  running.process().signal(SIGCONT);
  CHECK(running.finish().status == 124);
}

TEST_CASE_FIXTURE(Recorded, "a workload that has run is never reported as not started, however soon init dies") {
  // strace kills init at its first message after Ready and StreamsOpened.
  const std::string bwrap = folder.write("bwrap",
                                         "#!/bin/sh\nexec strace -f -o /dev/null -e trace=sendmsg -e "
                                         "inject=sendmsg:signal=KILL:when=3 /usr/bin/bwrap \"$@\"\n");
  REQUIRE(shell("chmod 755 . bwrap", folder.path()).status == 0);
  CHECK(ending({"--bwrap", bwrap, "--", "true"}) == "signaled 137");
  CHECK(result("/evidence/runtime") == "bwrap");
}

TEST_CASE("under nohup a hangup is ignored") {
  Running running{{"nohup", postern_program(), "run", "--", "sh", "-c", "echo up; cat; sleep 0.2"}};
  running.await_out("up");
  running.process().signal(SIGHUP);
  CHECK(running.finish().status == 0);
}

TEST_CASE_FIXTURE(Recorded, "a host that was reached is in the evidence, whatever else happened") {
  REQUIRE(shell("head -c 2000000 /dev/zero >files/large", network().folder()).status == 0);
  ending({"--allow", "example.test", "--download-budget", "1M", "--audit", folder / "audit", "--", "sh", "-c",
          "curl -s 'http://n[1-10001].test/' example.test/large >/dev/null"});
  CHECK(result("/evidence/network/allowed/0/host") == "example.test");
  CHECK(result("/evidence/network/requestsLeftOut") == "2");
  CHECK(folder.read("audit") == Has{R"("decision":"allow")"});
}

}  // namespace postern::test
