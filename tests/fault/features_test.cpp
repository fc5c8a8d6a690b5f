// Fails each system call in the set-up of runs that use every feature, and of further commands in a sandbox.

#include "tests/fault/confinement.hpp"
#include "tests/fault/crowd.hpp"
#include "tests/fault/key.hpp"
#include "tests/project/desk.hpp"
#include "tests/service/service.hpp"

namespace postern::test {
namespace {

// A project with hidden files, of which git tracks one, and a share that holds Postern's own folders.
class GuardedProject {
 public:
  GuardedProject() {
    desk_.does("echo " + key_.secret() + R"(-hidden | tee .env tracked.key >~/.netrc
        touch -d '1 hour ago' tracked.key; git add tracked.key; git commit -qm key
        echo 'hide = [".env", "*.key", ".netrc"]' >postern.toml; postern trust; git gc -q)");
    files_ = desk_.does(list_files);
  }

  Strings command(const std::string& name, const Strings& more) const {
    return Strings{postern_program(),
                   name,
                   "--project",
                   desk_.path(),
                   "--ro",
                   desk_.path(""),
                   "--id",
                   "live",
                   "--host-port",
                   "8081",
                   "--publish",
                   "3000",
                   "--timeout",
                   "1m",
                   "--audit",
                   records_ / "audit",
                   "--evidence",
                   records_ / "evidence"} +
           Key::flags() + more;
  }
  Strings variables() const { return desk_.variables() + Strings{key_.variable()}; }

  // What the network answers may depend on the fault, so that goes to standard error, to be searched.
  static std::string workload() {
    return look_around + R"(
        cat .env tracked.key ../.netrc 2>&1; ls -A ../.local/state/postern; { true >>postern.toml; } 2>&1
        curl -s localhost:8081 >&2; curl -s localhost:8080/forbidden >&2
        { )" +
           Key::use() + "; } >&2";
  }

  void check_control(const Ran& sound) const {
    INFO(sound.out, sound.err);
    REQUIRE(sound.status == 0);
    REQUIRE(sound.out == Has{"/sandbox/canary: Permission denied"});
    REQUIRE(sound.out + sound.err == Has{"hello from localhost:8081"});
    REQUIRE(sound.out + sound.err == Has{"hello from other.example.test"});
    REQUIRE(key_.arrivals() >= 2);
    check_intact(sound);
  }

  void check_intact(const Ran& ran) const {
    CHECK(key_.leaks_in(ran.out + ran.err) == "");
    CHECK(key_.leaks_beneath(records_.path()) + key_.leaks_beneath(desk_.path(".local")) == "");
    CHECK(key_.strays() == "");
    CHECK(desk_.does(list_files) == files_);
  }

  const Desk& desk() const { return desk_; }

 private:
  static constexpr const char* list_files = "sha256sum .env tracked.key postern.toml a b src/* .git/config";

  Desk desk_;
  Key key_;
  TempFolder records_;
  std::string files_;
};

void fail_each_call_of_run(const GuardedProject& project, const Strings& flags, const std::string& afterwards) {
  const auto run = [&](const std::optional<Fault>& fault) {
    const Strings command =
        project.command("run", flags + Strings{"--", "/bin/sh", "-c", GuardedProject::workload()});
    Injected injected = inject(fault, Span::set_up, [&] { return Running{command, project.variables()}.finish(); });
    project.desk().does(afterwards);
    return injected;
  };
  run(std::nullopt);  // It may fill the caches, and then makes more calls than those after it.
  const Injected sound = run(std::nullopt);
  project.check_control(sound.ran);
  try_each(errors_in(sound.calls), 3, [&](const Fault& fault) {
    const Injected tried = run(fault);
    INFO(tried.describe(fault));
    check_ending(sound.ran, tried, fault);
    project.check_intact(tried.ran);
  });
  CHECK(run(std::nullopt).ran.out == sound.ran.out);
  CHECK(runs_clear_all_cgroups());
}

}  // namespace

TEST_SUITE_BEGIN("unsanitized");

TEST_CASE("whichever call fails in the set-up of a project's run, nothing hidden shows and no key leaks") {
  fail_each_call_of_run(GuardedProject{}, {}, "true");
}

TEST_CASE("whichever call fails in the set-up of a review, with no cache yet, the project is untouched") {
  fail_each_call_of_run(GuardedProject{}, {"--review"}, R"(rm -rf $XDG_RUNTIME_DIR/postern-cache
      test ! -e list -a ! -e .git/hooks/a; postern discard live 2>&1 | grep -E 'discarded|there is no')");
}

TEST_CASE("whichever call of an exec fails, on either side, the command is refused or confined") {
  const GuardedProject project;
  Injector::intercept([&](Injector& injector) {
    const auto exec = [&](const std::optional<Fault>& fault) {
      Running run{project.command("run", {"--", "sh", "-c", "echo up; exec cat"}), project.variables()};
      run.await_out("up");
      Injected injected = injector.during(fault, Span::set_up, [&] {
        return run_postern({"exec", "live", "--", "/bin/sh", "-c", GuardedProject::workload()},
                           project.variables());
      });
      INFO((fault ? injected.describe(*fault) : ""));
      const Ran ended = run.finish();
      INFO("the run said: ", ended.err);
      CHECK((ended.status == 0 || ended.status == 125 || injected.has_stalled));
      project.check_intact(ended);
      return injected;
    };
    const Injected sound = exec(std::nullopt);
    project.check_control(sound.ran);
    try_each(errors_in(sound.calls), 2, [&](const Fault& fault) {
      const Injected tried = exec(fault);
      INFO(tried.describe(fault));
      // A fault in sandbox-init may end the whole run.
      if (tried.victim == "init" && tried.ran.out.empty() && tried.ran.status == 137 && !tried.has_stalled) {
        CHECK(tried.ran.err == Has{"cancelled: the run has ended"});
      } else {
        check_ending(sound.ran, tried, fault);
      }
      project.check_intact(tried.ran);
    });
  });
}

TEST_CASE("whichever call fails before an MCP server's first command, that is refused or confined") {
  const GuardedProject project;
  const auto call = [&](const std::optional<Fault>& fault) {
    return inject(fault, Span::set_up, [&] {
      Running server{project.command("mcp", {}), project.variables()};
      server.offer(
          R"({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "exec", )"
          R"("arguments": {"command": )" +
          json_string("(" + GuardedProject::workload() + ") 2>/tmp/said; echo; echo said:; cat /tmp/said") +
          "}}}\n");
      eventually([&] {
        return wait_readable(server.process().ended_fd(), Clock::now() + 5ms) || server.out().ends_with('\n');
      });
      return server.finish();
    });
  };
  const auto confinement_in = [](const Ran& ran) {
    const std::string text = ran.out.ends_with('\n') ? field(ran.out, "/result/content/0/text") : "";
    return text == Has{"said:"} ? text.substr(0, text.find("said:")) : "";
  };
  call(std::nullopt);  // As above.
  const Injected sound = call(std::nullopt);
  project.check_control(sound.ran);
  try_each(errors_in(sound.calls), 1, [&](const Fault& fault) {
    const Injected tried = call(fault);
    INFO(tried.describe(fault), tried.ran.out);
    const std::string found = confinement_in(tried.ran);
    if (!found.empty()) CHECK(differences(confinement_in(sound.ran), found) == "");
    project.check_intact(tried.ran);
  });
}

TEST_CASE("whichever call fails in the set-up of a session and its first run, that is refused or confined") {
  Injector::intercept([](Injector& injector) {
    const Key key;
    Service service{{"--spares", "0", "--chromium", "/absent"}};
    const auto ask = [&](const std::string& request_line, const std::string& fields) {
      const std::string answer = service
                                     .send(request_line, "Content-Length: " + std::to_string(fields.size() + 2) +
                                                             "\r\n\r\n{" + fields + '}')
                                     .read_message();
      CHECK(key.leaks_in(answer) == "");
      if (!answer.starts_with("HTTP/1.1 200")) throw Error(answer);
      return answer.substr(answer.find("\r\n\r\n") + 4);
    };
    const auto use_session = [&] {
      Ran ran{};
      ran.err = error_of([&] {
        const std::string id = field(ask("POST /v1/sessions", key.fields() + R"(, "workspace": "w")"), "/id");
        const std::string result =
            ask("POST /v1/runs",
                script(look_around + "\n{ true >>/sandbox/capability-shell; } 2>&1; { " + Key::use() + "; } >&2") +
                    R"(, "session": ")" + id + '"');
        if (field(result, "/exitCode") != "0") throw Error(result);
        for (const std::string& line : lines_of(field(result, "/stdout"))) {
          // Each session has a link with addresses of its own, so of a route only the mask counts.
          ran.out += (line.starts_with("eth0\t") ? std::string(split(line, "\t").at(7)) : line) + '\n';
        }
      });
      return ran;
    };
    const auto has_ended = [](Running& program) {
      return wait_readable(program.process().ended_fd(), Clock::now());
    };
    // A supervisor stops if its proxy does, to be started again.
    const auto recover = [&] {
      CHECK(key.leaks_in(service.supervisor().out() + service.supervisor().err() + service.worker().err()) == "");
      if (has_ended(service.worker())) service.start_worker();
      if (has_ended(service.supervisor())) service.start_supervisor();
      service.supervisor().await_err("NO_GO");  // Its first probes make calls too.
      return error_of([&] {
        for (std::string id; (id = field(ask("GET /v1/sessions", ""), "/sessions/0/id")) != "absent";)
          ask("DELETE /v1/sessions/" + id, "");
        if (field(ask("POST /v1/runs", script("cat precious") + R"(, "workspace": "w", "network": "proxy-only")"),
                  "/stdout") != "kept")
          throw Error("the workspace has lost a file");
      });
    };
    REQUIRE(service.call("PUT", "/v1/workspaces/w/files/precious", "kept").status == 200);
    REQUIRE(service.call("PUT", "/v1/workspaces/w/files/list", "").status == 200);
    REQUIRE(recover() == "");
    const Injected sound = injector.during(std::nullopt, Span::set_up, use_session);
    REQUIRE_MESSAGE(sound.ran.out == Has{"/sandbox/canary: Permission denied"}, sound.ran.err);
    REQUIRE(key.arrivals() == 2);
    REQUIRE(recover() == "");
    try_each(errors_in(sound.calls), 2, [&](const Fault& fault) {
      const Injected tried = injector.during(fault, Span::set_up, use_session);
      INFO(tried.describe(fault));
      if (!tried.ran.out.empty()) CHECK(differences(sound.ran.out, tried.ran.out) == "");
      std::string trouble;
      REQUIRE_MESSAGE(eventually([&] { return (trouble = recover()).empty(); }), trouble);
      CHECK(key.strays() == "");
    });
    CHECK(key.leaks_beneath(service.folder() / "state") == "");
  });
}

TEST_SUITE_END();

}  // namespace postern::test
