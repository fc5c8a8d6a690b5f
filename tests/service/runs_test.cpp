#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/service/service.hpp"

namespace postern::test {

TEST_CASE("exec_argv has no shell in between, and gives what was asked for") {
  Service service{{"--max-output", "1K"}};
  service.run(script("mkdir sub") + R"(, "workspace": "w")");
  const std::string result =
      service.run(R"("capability": "exec_argv", "workspace": "w", "cwd": "sub", "stdin": "in", "env": {"A": "b"},
      "secrets": {"S": "s3cr3t"}, "id": "named", "argv": ["/sandbox/bin/python3", "-c",
      "import os, sys; print(sys.argv[1], os.getcwd(), input(), os.environ['A'], os.environ['S']); os.write(2, b'\\xff'); exit(3);", "$A;*"])");
  CHECK(field(result, "/stdout") == "$A;* /workspace/sub in b s3cr3t\n");
  CHECK(field(result, "/stderrBase64") == "/w==");
  CHECK(field(result, "/exitCode") == "3");
  CHECK(field(result, "/evidence/network/mode") == "off");
  CHECK(field(result, "/evidence/degradedReasons") == Has{"dev_profile"});
  CHECK(shell("grep -r s3cr3t state", service.folder().path()).status == 1);

  const std::string flood = service.run(script("head -c 5000000 /dev/zero | tr '\\0' x; echo end >&2"));
  CHECK(field(flood, "/stdout") == std::string(1024, 'x'));
  CHECK(field(flood, "/stdoutTruncated") == "true");
  CHECK(field(flood, "/stderr") == "end\n");
  CHECK(field(service.run(script("sleep 100") + R"(, "limits": {"timeoutMs": 100})"), "/outcome") == "timeout");
  CHECK(field(service.run(script("ls /sandbox/bin")), "/stdout") == "python3\nsh\ntrue\n");
}

TEST_CASE("a run never gets a copy of one of Postern's programs that was changed on the host") {
  Service service{{"--spares", "0"}};
  const auto digest = [&] { return field(service.run(script("sha256sum /sandbox/capability-shell")), "/stdout"); };
  const std::string built_in = digest();
  REQUIRE(built_in == Has{"capability-shell"});
  const std::string change =
      "test -s capability-shell && cp -p capability-shell new && chmod u+w new && "
      "echo >>new && mv -f new capability-shell";
  REQUIRE(shell(change, service.folder() / "state/shared").status == 0);
  CHECK(digest() == built_in);
}

TEST_CASE("a bad request gets a 4xx that names the field, and changes nothing") {
  Service service{{"--memory", "1G", "--timeout", "1m"}};
  const std::string sound = script("true") + R"(, "workspace": "never", )";
  for (const auto& row : std::vector<std::pair<std::string, std::string>>{
           {"", "400 bad_request: capability: is missing"},
           {R"("capability": "shell")", "400 bad_request: capability: must be one of"},
           {R"("capability": "exec_argv", "argv": [])", "400 bad_request: argv: "},
           {R"("capability": "exec_argv", "argv": ["/sandbox/bin/sh", "a\u0000"])", "400 bad_request: argv[1]: "},
           {R"("capability": "exec_argv", "argv": ["sh"])", "403 program_not_offered: argv[0]: "},
           {R"("capability": "exec_argv", "argv": ["/sandbox/bin//sh"])", "403 program_not_offered: "},
           {R"("capability": "exec_argv", "argv": ["/sandbox/bin/chromium"])", "403 program_not_offered: "},
           {R"("capability": "artifact_read", "path": "a/../../x")", "400 bad_request: path: "},
           {R"("capability": "artifact_read", "path": "/etc/passwd")", "400 bad_request: path: "},
           {R"("capability": "artifact_write", "path": "a", "content": "!", "encoding": "base64")",
            "400 bad_request: content: "},
           {R"("capability": "browser_action", "actions": [{"type": "click"}])",
            "400 bad_request: actions[0].selector: "},
           {R"("capability": "browser_action", "actions": [{"type": "navigate", "url": "chrome://gpu"}])",
            "400 bad_request: actions[0].url: "},
           {sound + R"("netwrok": "off")", "400 bad_request: netwrok: there is no such field"},
           {sound + R"("path": "a")", "400 bad_request: path: there is no such field"},
           {sound + R"("network": "host")", "400 bad_request: network: "},
           {sound + R"("id": "../x")", "400 bad_request: id: "},
           {sound + R"("id": "x\n")", "400 bad_request: id: "},
           {sound + R"("cwd": "..")", "400 bad_request: cwd: "},
           {sound + R"("env": {"A=B": "c"})", "400 bad_request: env.A=B: "},
           {sound + R"("secrets": ["SANDBOX_WORKER_TOKEN"])", "400 bad_request: secrets: "},
           {sound + R"("allow": ["*bad"])", "400 bad_request: allow:1: "},
           {sound + R"("allow": ["10.0.0.1"])", "403 over_ceiling: allow: the rule \"10.0.0.1\""},
           {sound + R"("limits": {"pids": 4.5})", "400 bad_request: limits.pids: "},
           {sound + R"("limits": {"timeoutMs": -1})", "400 bad_request: limits.timeoutMs: "},
           {sound + R"("limits": {"timeoutMs": 60001})", "403 over_ceiling: limits.timeoutMs: "},
           {sound + R"("limits": {"memoryBytes": 2147483648})", "403 over_ceiling: limits.memoryBytes: "},
           {sound + R"("stdin": )" + std::string(100000, '['), "400 bad_request: the body is not JSON"},
           {sound + "\"stdin\": \"\xff\"", "400 bad_request: "}}) {
    CHECK(service.refusal(row.first) == Has{row.second});
  }
  CHECK(verdict_of(service.send("POST /v1/runs", "Content-Length: 99999999\r\n\r\n").read_rest()) == "413");
  CHECK(service.call("PATCH", "/v1/runs").status == 405);
  CHECK(service.call("GET", "/v2").status == 404);
  CHECK(service.call("GET", "/v1/runs/unknown").status == 404);
  CHECK(service.call("PUT", "/v1/workspaces/%2e%2e/files/x").status == 400);
  CHECK(service.call("GET", "/v1/workspaces/never/files/").status == 404);
  CHECK(list_folder(service.folder() / "state/workspaces").empty());
}

TEST_CASE("runs go on side by side, each with its own allowlist and audit trail, beneath a ceiling that reloads") {
  const TempFolder lists;
  Service service{{"--ceiling", lists.write("ceiling", ".example.test\n!barred.example.test\n")}};
  const auto fetching = [](const std::string& rule, const std::string& commands) {
    return script("get() { curl -so /dev/null -w '%{http_code} ' $1.example.test; }; " + commands) +
           R"(, "workspace": "shared", "network": "proxy-only", "allow": [)" + json_string(rule) + ']';
  };
  const std::string meet = "touch $me; until test -e a -a -e b; do sleep 0.01; done; get a; get b";
  Peer first = service.post(fetching("a.example.test", "me=a; " + meet) + R"(, "id": "first")");
  CHECK(field(service.run(fetching("b.example.test", "me=b; " + meet)), "/stdout") == "403 200 ");
  CHECK(first.read_message() == Has{R"("stdout":"200 403 ")"});
  service.supervisor().await_out(R"("run":"first")");

  for (const std::string rule : {"other.test", "*", ".test", "a.example.test:22", "barred.example.test", "~.*"}) {
    CHECK(service.refusal(fetching(rule, "true")) == Has{"403 over_ceiling: allow: the rule \"" + rule + '"'});
  }
  CHECK(field(service.run(fetching("*.example.test", "get a; get barred")), "/stdout") == "200 403 ");

  Peer running = service.post(
      fetching("a.example.test", "touch began; while get a | grep -q 200; do sleep 0.05; done; get a"));
  REQUIRE(eventually([&] { return exists(service.folder() / "state/workspaces/shared/workspace/began"); }));
  lists.write("ceiling", "b.example.test\n");
  CHECK(running.read_message() == Has{R"("stdout":"403 ")"});
  lists.write("ceiling", "*bad\n");
  CHECK(eventually(
      [&] { return service.refusal(fetching("b.example.test", "true")) == Has{"503 allowlist_error"}; }));
  CHECK(service.call("GET", "/health").body == Has{"ceiling:1"});
}

TEST_CASE("past the stated number there is a queue, and past that a 429") {
  Service service{{"--max-runs", "1", "--max-queued", "2"}};
  const auto detach = [&](const std::string& id, const std::string& text) {
    return service.call("POST", "/v1/runs", '{' + script(text) + R"(, "detach": true, "id": ")" + id + "\"}");
  };
  CHECK(detach("one", "sleep 100").status == 202);
  CHECK(field(detach("two", "true").body, "/state") == "queued");
  detach("three", "true");
  CHECK(detach("four", "true").status == 429);
  CHECK(service.call("GET", "/v1/runs/four").status == 404);
  CHECK(field(service.call("DELETE", "/v1/runs/two").body, "/outcome") == "cancelled");
  CHECK(service.state_of("three") == "queued");
  CHECK(field(service.call("DELETE", "/v1/runs/one").body, "/outcome") == "cancelled");
  CHECK(eventually([&] { return service.state_of("three") == "exited"; }));
}

TEST_CASE("output can be streamed as it comes, and a caller who leaves cancels the run") {
  Service service;
  Peer streamed = service.post(script("printf 'a\\303'; sleep 0.2; printf '\\274'; sleep 100") +
                               R"(, "stream": true, "id": "streamed")");
  CHECK(streamed.read_until(R"("data":"ü")") == Has{R"("data":"a")"});
  streamed.close();
  CHECK(eventually([&] { return service.state_of("streamed") == "cancelled"; }));

  Peer plain = service.post(script("sleep 100") + R"(, "id": "plain")");
  REQUIRE(eventually([&] { return service.state_of("plain") == "running"; }));
  plain.close();
  CHECK(eventually([&] { return service.state_of("plain") == "cancelled"; }));

  const Strings events = lines_of(
      service.with_curl("api /v1/runs -d '{" + script("echo e >&2; exit 4") + R"(, "stream": true}')").out);
  REQUIRE(events.size() == 3);
  CHECK(field(events[1], "/event") == "stderr");
  CHECK(field(events[2], "/exitCode") == "4");
}

TEST_CASE("a crash kills the workloads and keeps the workspaces, and no id runs twice") {
  Service service;
  const std::string once = script("echo ran >>count; cat count") + R"(, "workspace": "w", "id": "once")";
  const std::string marker = "654.321" + std::to_string(::getpid());
  const std::string lost = script("echo lost >>count; sleep " + marker) + R"(, "workspace": "w", "id": "lost")";
  CHECK(field(service.run(once), "/stdout") == "ran\n");
  CHECK(field(service.run(once), "/stdout") == "ran\n");
  CHECK(service.refusal(script("true") + R"(, "id": "once")") == Has{"409 id_conflict"});
  Peer waiting = service.post(lost);
  REQUIRE(eventually([&] { return processes_with("sleep\0"s + marker).size() == 1; }));
  CHECK(service.call("POST", "/v1/runs", '{' + lost + '}').status == 202);

  service.supervisor().process().signal(SIGKILL);
  CHECK(verdict_of(waiting.read_message()) == "503");
  CHECK(eventually(
      [&] { return processes_with(marker).empty() && processes_with(service.folder() / "state").empty(); }));
  CHECK(service.refusal(once) == Has{"503 supervisor_unavailable"});
  CHECK(service.call("GET", "/health").status == 503);

  service.start_supervisor();
  CHECK(field(service.run(once), "/exitCode") == "0");
  CHECK(service.refusal(lost) == Has{"410 run_lost"});
  CHECK(service.call("GET", "/v1/workspaces/w/files/count").body == "ran\nlost\n");
}

TEST_CASE("a failure stays a failure when its output is gone") {
  Service service{{"--max-output", "1K"}};
  service.run(script("head -c 2000 /dev/zero >big") + R"(, "workspace": "w")");
  const std::string read = R"("capability": "artifact_read", "workspace": "w", )";
  service.run(read + R"("path": "big", "id": "big")");
  service.run(read + R"("path": "none", "id": "none")");
  CHECK(field(service.run(script("true") + R"(, "cwd": "none")"), "/error/code") == "bad_cwd");
  service.supervisor().process().signal(SIGTERM);
  service.supervisor().finish();
  service.start_supervisor();
  CHECK(field(service.call("GET", "/v1/runs/big").body, "/error/code") == "too_large");
  CHECK(field(service.call("GET", "/v1/runs/none").body, "/error/code") == "not_found");
}

TEST_CASE("a run that waited too long in the queue can be posted again") {
  Service service{{"--max-runs", "1", "--queue-timeout", "100ms"}};
  service.call("POST", "/v1/runs", '{' + script("sleep 100") + R"(, "detach": true, "id": "first"})");
  const std::string second = script("true") + R"(, "id": "second")";
  service.call("POST", "/v1/runs", '{' + second + R"(, "detach": true})");
  CHECK(eventually([&] { return service.state_of("second") == "failed_to_start"; }));
  service.call("DELETE", "/v1/runs/first");
  CHECK(field(service.run(second), "/outcome") == "exited");
}

TEST_CASE("a result is kept for the stated time") {
  Service service{{"--keep-results", "1s"}};
  service.run(script("true") + R"(, "id": "brief")");
  CHECK(service.state_of("brief") == "exited");
  CHECK(eventually([&] { return service.call("GET", "/v1/runs/brief").status == 404; }));
}

TEST_CASE("many runs at once all get their own answer") {
  Service service;
  std::vector<Peer> callers;
  while (callers.size() < 40)
    callers.push_back(service.post(script("echo " + std::to_string(callers.size())) +
                                   R"(, "network": "proxy-only", "workspace": "w")"));
  for (size_t i = 0; i < callers.size(); ++i)
    CHECK(callers[i].read_message() == Has{R"("stdout":")" + std::to_string(i) + "\\n\""});
}

namespace {

size_t sandboxes_of(Service& service) {
  const std::string supervisor = std::to_string(service.supervisor().process().pid());
  return lines_of(shell("grep -ls '(bwrap) . " + supervisor + " ' /proc/[0-9]*/stat || true").out).size();
}

}  // namespace

TEST_CASE("a sandbox that was built ahead shows its own workspace only, as that is now") {
  Service service;
  const auto run_in = [&](const std::string& workspace, const std::string& text) {
    const std::string result = service.run(script(text) + R"(, "workspace": ")" + workspace + '"');
    std::this_thread::sleep_for(200ms);  // For the next to be built.
    return field(result, "/stdout");
  };
  CHECK(run_in("one", "touch first; ls") == "first\n");
  CHECK(eventually([&] { return sandboxes_of(service) == 1; }));
  CHECK(run_in("two", "ls") == "");
  CHECK(field(service.run(script("ls")), "/stdout") == "");
  CHECK(service.call("PUT", "/v1/workspaces/one/files/second").status == 200);
  CHECK(run_in("one", "ls") == "first\nsecond\n");
  CHECK(eventually([&] { return sandboxes_of(service) == 0; }));
  CHECK(run_in("one", "ls") == "first\nsecond\n");
  CHECK(eventually([&] { return sandboxes_of(service) == 1; }));
  CHECK(service.call("DELETE", "/v1/workspaces/one").status == 200);
  CHECK(run_in("one", "touch third; ls") == "third\n");
  CHECK(service.call("GET", "/v1/workspaces/one/files/third").status == 200);
}

TEST_CASE("a sandbox that was built ahead is used once, takes the run's own rules, and does not linger") {
  Service service;
  const auto fetch = [&](const std::string& allowed, const std::string& more = "") {
    return service.run(script("ls /tmp; touch /tmp/mark; curl -so /dev/null -w %{http_code} one.test") +
                       R"(, "network": "proxy-only", "allow": [")" + allowed + "\"]" + more);
  };
  CHECK(field(fetch("one.test"), "/stdout") == "200");
  CHECK(eventually([&] { return sandboxes_of(service) == 1; }));
  CHECK(field(fetch("two.test"), "/stdout") == "403");
  CHECK(field(fetch("one.test"), "/stdout") == "200");
  CHECK(field(fetch("one.test", R"(, "limits": {"diskBytes": 1048576})"), "/evidence/quota/scratch/maxBytes") ==
        "1048576");
  CHECK(field(service.run(script("true")), "/evidence/network/interfaces") == R"(["lo"])");
  CHECK(eventually([&] { return sandboxes_of(service) == 0; }));
}

TEST_CASE("each run has transparent connections to its own names and addresses, with a spare or without") {
  Service service;
  const auto statuses = [&](const std::string& rules) {
    return field(service.run(script("for host in example.test 203.0.113.10; do curl -so /dev/null --noproxy '*' -w "
                                    "'%{http_code} ' $host; done") +
                             R"(, "network": "proxy-only", "allow": [)" + rules + ']'),
                 "/stdout");
  };
  for (int round = 0; round < 2; ++round) {
    CHECK(statuses(R"("example.test")") == "200 000 ");
    CHECK(statuses(R"("203.0.113.0/24")") == "000 200 ");
    CHECK(statuses(R"("~exam.le\\.test")") == "200 000 ");
  }
  CHECK(service.refusal(script("true") + R"(, "hostPorts": [8081])") == Has{"400 bad_request"});
}

}  // namespace postern::test
