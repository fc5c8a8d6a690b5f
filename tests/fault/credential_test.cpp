#include <algorithm>
#include <csignal>

#include "tests/fault/crowd.hpp"
#include "tests/fault/injector.hpp"
#include "tests/fault/key.hpp"
#include "tests/service/service.hpp"
#include "tests/support/dice.hpp"

namespace postern::test {
namespace {

// So that it is in the middle of a request at almost any moment. The marker is in its command line.
std::string use_for_ever(const std::string& marker) {
  return "for round in $(seq 1000); do " + Key::use() + "; echo round; done # " + marker;
}

size_t rounds() { return is_thorough() ? 25 : 1; }

void await_requests_and_kill(const Key& key, Dice& dice, const std::function<pid_t()>& find_victim) {
  REQUIRE(eventually([&] { return key.arrivals() > 0; }));
  const Fd victim = open_process(find_victim());
  std::this_thread::sleep_for(dice.below(100'000) * 1us);
  signal_process(victim, SIGKILL);
  REQUIRE(wait_readable(victim.get(), Clock::now() + patience));
}

size_t count_rounds(const std::string& output) { return std::ranges::count(lines_of(output), "round"); }

}  // namespace

TEST_CASE("whichever process of a run is killed during requests with a credential, the key gets nowhere else") {
  Dice dice{6};
  for (size_t round = 0; round < rounds(); ++round) {
    for (const std::string victim : {"postern", "proxy", "credentials", "init"}) {
      const Key key;
      const TempFolder records;
      const std::string marker = "marker-" + random_id();
      Running run{
          Strings{postern_program(), "run", "--audit", records / "audit", "--evidence", records / "evidence"} +
              Key::flags() + Strings{"--", "sh", "-c", use_for_ever(marker)},
          {key.variable()}};
      const pid_t pid = run.process().pid();
      await_requests_and_kill(key, dice, [&] {
        if (victim == "init") return processes_with("/sandbox/init").back();
        return victim == "postern" ? pid : find_helper(pid, victim);
      });
      INFO(victim, " in round ", round, ": ", run.err());
      if (victim == "credentials") {
        const size_t done = count_rounds(run.out());
        REQUIRE(eventually([&] { return count_rounds(run.out()) > done + 1; }));
        const size_t spent = key.arrivals();
        const size_t printed = run.out().size();
        REQUIRE(eventually([&] {
          return run.out().substr(printed) == Has{"hello from other.example.test"} &&
                 count_rounds(run.out()) > done + 3;
        }));
        CHECK(key.arrivals() == spent);
        run.process().signal(SIGTERM);
      }
      const Ran ran = run.finish();
      CHECK(ran.status != 0);
      CHECK(eventually([&] { return processes_with(marker).empty() && processes_with("helper").empty(); }));
      CHECK(key.leaks_in(ran.out + ran.err) + key.leaks_beneath(records.path()) == "");
      CHECK(key.strays() == "");
    }
  }
  CHECK(runs_clear_all_cgroups());
}

TEST_CASE("a kill at any call of a run with a credential leaks no key, and leaves no process" *
          doctest::test_suite("unsanitized")) {
  const Key key;
  const TempFolder records;
  const Strings run = Strings{"run", "--audit", records / "audit", "--evidence", records / "evidence"} +
                      Key::flags() + Strings{"--", "sh", "-c", Key::use()};
  const Injected sound = run_with_fault(run, std::nullopt, {key.variable()}, Span::whole);
  REQUIRE_MESSAGE(key.arrivals() == 2, sound.ran.err);
  REQUIRE(sound.ran.out == Has{"Echo: sk-"});
  try_each(kills_in(sound.calls, {Fault::Effect::kill_caller}), 2, [&](const Fault& fault) {
    const Injected tried = run_with_fault(run, fault, {key.variable()}, Span::whole);
    INFO(tried.describe(fault));
    CHECK(key.leaks_in(tried.ran.out + tried.ran.err) + key.leaks_beneath(records.path()) == "");
    CHECK(key.strays() == "");
    CHECK(eventually([] { return processes_with("helper").empty(); }));
  });
  CHECK(runs_clear_all_cgroups());
}

TEST_CASE("whichever process of the service is killed during a session's requests, the key gets nowhere else") {
  Service service{{"--spares", "0", "--chromium", "/absent"}};
  REQUIRE(service.call("PUT", "/v1/workspaces/w/files/precious", "kept").status == 200);
  Dice dice{7};
  for (size_t round = 0; round < rounds(); ++round) {
    for (const std::string victim : {"credentials", "worker", "spawner", "proxy", "supervisor"}) {
      INFO(victim, " in round ", round);
      const Key key;
      const std::string marker = "marker-" + random_id();
      const std::string session = service.open_session(key.fields() + R"(, "workspace": "w")");
      const std::string run = service.detach(script(use_for_ever(marker)) + R"(, "session": ")" + session + '"');
      const pid_t supervisor = service.supervisor().process().pid();
      await_requests_and_kill(key, dice, [&] {
        if (victim == "supervisor") return supervisor;
        if (victim == "worker") return service.worker().process().pid();
        const pid_t spawner = find_helper(supervisor, "spawner");
        return victim == "spawner" ? spawner : find_helper(spawner, victim);
      });
      std::string said = service.worker().err();
      if (victim == "worker") service.start_worker();
      if (victim == "worker" || victim == "credentials") {
        said += service.output_of(run);
        said += service.call("DELETE", "/v1/sessions/" + session).body;
        said += service.supervisor().out() + service.supervisor().err();
      } else {
        const Ran stopped = service.supervisor().finish();
        CHECK(stopped.status != 0);
        said += stopped.out + stopped.err;
        service.start_supervisor();
      }
      CHECK(eventually(
          [&] { return processes_with(marker).empty() && processes_with("helper\0credentials"s).empty(); }));
      CHECK(field(service.call("GET", "/v1/sessions/" + session).body, "/endReason") != "absent");
      CHECK(key.leaks_in(said) + key.leaks_beneath(service.folder() / "state") == "");
      CHECK(key.strays() == "");
      CHECK(service.call("GET", "/v1/workspaces/w/files/precious").body == "kept");
    }
  }
}

TEST_CASE("a process that crashes with a key in its memory leaves no core file" *
          doctest::test_suite("unsanitized")) {
  const Key key;
  const TempFolder folder;
  const TempFolder state;
  const auto start = [&](const Strings& command) {
    return Running{Strings{"sh", "-c", R"(cd "$0"; ulimit -Sc unlimited; exec "$@")", folder.path()} + command,
                   {key.variable(), "XDG_RUNTIME_DIR=" + state.path()}};
  };
  const auto crash = [](Running& program) {
    program.process().signal(SIGABRT);
    CHECK(program.finish().status == 128 + SIGABRT);
  };
  Running control = start({"sh", "-c", "echo up; exec cat"});
  control.await_out("up");
  crash(control);
  SKIP_IF(key.leaks_beneath(folder.path()).empty(), "this machine writes no core file to a process's folder");
  shell("rm -- *", folder.path());

  Running run = start(Strings{postern_program(), "run", "--id", "crashing"} + Key::flags() +
                      Strings{"--", "sh", "-c", "echo up; exec cat"});
  run.await_out("up");
  Running exec = start({postern_program(), "exec", "crashing", "--", "sh", "-c", "echo up; exec cat"});
  exec.await_out("up");
  crash(exec);
  ::kill(find_helper(run.process().pid(), "credentials"), SIGABRT);
  crash(run);
  Running supervisor = start({postern_program(), "supervisor", "--profile", "dev", "--socket", state / "socket",
                              "--state", state / "state", "--gate", state / "gate", "--chromium", "/absent"});
  supervisor.await_err("NO_GO");
  crash(supervisor);
  CHECK(join(list_folder(folder.path()), " ") == "");
  CHECK(runs_clear_all_cgroups());
}

}  // namespace postern::test
