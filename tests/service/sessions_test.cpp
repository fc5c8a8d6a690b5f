#include <unistd.h>

#include <csignal>

#include "tests/service/service.hpp"

namespace postern::test {
namespace {

std::string in(const std::string& session, const std::string& text) {
  return script(text) + R"(, "session": ")" + session + '"';
}

std::string said(Service& service, const std::string& session, const std::string& text) {
  return field(service.run(in(session, text)), "/stdout");
}

std::string state_of_session(Service& service, const std::string& session, const char* pointer = "/endReason") {
  return field(service.call("GET", "/v1/sessions/" + session).body, pointer);
}

// The times of those that run `sleep 100N`.
std::string sleepers(Service& service, const std::string& session) {
  return std::string(
      trim(said(service, session,
                "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -x '100[0-9]' | sort | xargs")));
}

std::string change(Service& service, const std::string& session, const std::string& fields) {
  const Service::Response response = service.call("PATCH", "/v1/sessions/" + session, '{' + fields + '}');
  return response.status == 200 ? "200"
                                : std::to_string(response.status) + ' ' + field(response.body, "/error/message");
}

const std::string server = "exec python3 -um http.server -b 127.0.0.1 8000";

}  // namespace

TEST_CASE("runs of every capability share a session's files, variables and loopback") {
  Service service;
  const std::string session = service.open_session(R"("network": "proxy-only", "env": {"A": "1", "B": "2"})");
  const std::string there = R"(, "session": ")" + session + '"';
  const std::string written =
      service.run(R"("capability": "artifact_write", "path": "index.html", "content": "<h1>own</h1>")" + there);
  CHECK(field(written, "/warnings") == "absent");
  CHECK(field(service.run(in(session, "echo $A$B | tee ~/a >/tmp/a") + R"(, "env": {"B": "3"})"), "/exitCode") ==
        "0");
  CHECK(said(service, session, "cat ~/a /tmp/a; echo $B") == "13\n13\n2\n");
  const std::string serving = service.detach(in(session, server));
  REQUIRE(eventually([&] { return service.output_of(serving) == Has{"Serving"}; }));

  const std::string browsing =
      R"("capability": "browser_action", "actions": [{"type": "navigate", "url": "http://localhost:8000/"}, {"type": "text"}])";
  const std::string beside = service.detach(browsing + there);
  CHECK(field(service.run(browsing + there), "/actions/1/text") == "own");
  CHECK(eventually(
      [&] { return field(service.call("GET", "/v1/runs/" + beside).body, "/actions/1/text") == "own"; }));
  CHECK(service.output_of(serving) == Has{"GET / HTTP"});

  const auto publish = [&] {
    return field(service.call("POST", "/v1/sessions/" + session + "/ports", R"({"port": 8000})").body, "/url");
  };
  const std::string url = publish();
  CHECK(publish() == url);
  CHECK(shell("curl -sf " + url).out == "<h1>own</h1>");
  const Service::Response as_service =
      service.call("POST", "/v1/services",
                   R"({"argv": ["/sandbox/bin/python3", "-m", "http.server", "8001"], "port": 8001)" + there + '}');
  CHECK(shell("curl -sf " + field(as_service.body, "/url")).out == "<h1>own</h1>");

  CHECK(field(service.call("DELETE", "/v1/sessions/" + session).body, "/endReason") == "deleted");
  CHECK(shell("curl -sf " + url).status != 0);
  CHECK(eventually([&] { return service.state_of(serving) == "cancelled"; }));
  CHECK(field(service.call("GET", "/v1/runs/" + serving).body, "/error/code") == "session_ended");
}

TEST_CASE("however a run in a session ends, its descendants go, and nothing else does") {
  Service service;
  const std::string session = service.open_session();
  const std::string escaping =
      "(ulimit -m 1000; env -i setsid sh -c 'touch /tmp/up; trap \"\" TERM HUP; exec sleep 1002' &); "
      "until rm /tmp/up; do sleep 0.01; done 2>/dev/null; ";
  service.detach(in(session, "(setsid sleep 1001 &); read line") + R"(, "openStdin": true)");
  const std::string cancelled = service.detach(in(session, escaping + "sleep 1003"));
  REQUIRE(eventually([&] { return sleepers(service, session) == "1001 1002 1003"; }));
  CHECK(field(service.call("DELETE", "/v1/runs/" + cancelled).body, "/outcome") == "cancelled");
  CHECK(field(service.run(in(session, escaping + "exit 3")), "/exitCode") == "3");
  const std::string late = service.run(in(session, escaping + "sleep 1004") + R"(, "limits": {"timeoutMs": 500})");
  CHECK(field(late, "/outcome") + field(late, "/exitCode") == "timeout124");
  CHECK(field(service.run(in(session, "kill -9 0")), "/outcome") == "signaled");
  CHECK(eventually([&] { return sleepers(service, session) == "1001"; }));

  // It has another process id at every moment.
  for (int round = 0; round < 5; ++round) {
    service.run(in(session, R"(python3 -c 'import os
for n in range(1000000):
    open("/tmp/hop", "a").write("."); os.fork() and os._exit(0); os.setsid()' >/dev/null 2>&1 &
until [ -s /tmp/hop ]; do sleep 0.01; done)"));
    REQUIRE(said(service, session, "sleep 0.1; rm /tmp/hop; sleep 0.2; find /tmp -name hop") == "");
  }
}

TEST_CASE("a run in a session can widen nothing, and the ceilings bind both") {
  Service service{
      {"--disk", "1G", "--timeout", "10m", "--max-sessions", "1", "--max-session-runs", "2", "--max-queued", "0"}};
  const auto refusal = [&](const std::string& body) {
    return field(service.call("POST", "/v1/sessions", body).body, "/error/code");
  };
  CHECK(refusal(R"({"limits": {"diskBytes": 2000000000}})") == "over_ceiling");
  CHECK(refusal(R"({"limits": {"timeoutMs": 600001}})") == "over_ceiling");
  CHECK(refusal(R"({"network": "proxy-only", "allow": ["10.0.0.1"]})") == "over_ceiling");
  const std::string session = service.open_session();
  CHECK(refusal("") == "too_many_sessions");
  for (const std::string wider : {R"("network": "proxy-only")", R"("allow": ["example.test"])",
                                  R"("workspace": "w")", R"("credentials": [])", R"("limits": {"pids": 100})"})
    CHECK(service.refusal(in(session, "true") + ", " + wider) == Has{"belongs to the session"});
  CHECK(service.refusal(in(session, "true") + R"(, "limits": {"timeoutMs": 600001})") == Has{"403 over_ceiling"});
  CHECK(service.refusal(R"("capability": "exec_argv", "argv": ["/sandbox/bin/chromium"], "session": ")" + session +
                        '"') == Has{"403 program_not_offered"});
  CHECK(service.refusal(in("unknown", "true")) == Has{"404 not_found: session: "});
  CHECK(change(service, session, R"("limits": {"timeoutMs": 600001})") == Has{"403 limits.timeoutMs"});
  CHECK(change(service, session, R"("allow": ["example.test"])") ==
        Has{"400 allow: the session was started with its network off"});
  const std::string oldest = state_of_session(service, session, "/expiresAt");
  CHECK(said(service, session, "sleep 1.1; echo; ! touch /sandbox/capability-shell") == "\n");
  CHECK(change(service, session, R"("limits": {"timeoutMs": 600000})") == "200");
  CHECK(shell("echo $(($(date +%s%3N -d " + state_of_session(service, session, "/expiresAt") +
              ") - $(date +%s%3N -d " + oldest + ") < 500))")
            .out == "1\n");
  service.detach(in(session, "sleep 1000"));
  CHECK(service.refusal(in(session, "true")) == Has{"429 queue_full"});
  service.call("DELETE", "/v1/sessions/" + session);
  CHECK(said(service, service.open_session(), "echo again") == "again\n");
}

TEST_CASE("a session goes on after a run has used up its memory or its processes") {
  Service service;
  const std::string plain = service.run(script("true"));
  SKIP_IF(field(plain, "/evidence/cgroup/enabled") != "true", "this user has no cgroups");
  SKIP_IF(field(plain, "/evidence/runtime") != "bwrap", "under gVisor, the limits end the whole sandbox");
  const std::string session = service.open_session(R"("limits": {"memoryBytes": 100000000, "pids": 50})");
  CHECK(field(service.run(in(session, "exec python3 -c 'b\"x\" * 500000000'")), "/outcome") == "oom");
  CHECK(field(service.run(in(session, "kill -9 $$")), "/outcome") == "signaled");
  const std::string crowd = service.run(in(session, R"(exec python3 -c 'import os, time
while True:
    try: os.fork() or os.setsid()
    except OSError: time.sleep(0.01)')") +
                                        R"(, "limits": {"timeoutMs": 1500})");
  CHECK(field(crowd, "/outcome") == "timeout");
  CHECK(field(crowd, "/evidence/cgroup/forksRefused") != "0");
  CHECK(eventually([&] { return said(service, session, "set -- /proc/[0-9]*; echo $#") == "2\n"; }));
}

TEST_CASE("no session starts while the gate is closed") {
  Service service{{"--profile", "production"}};
  CHECK(field(service.call("POST", "/v1/sessions", "{}").body, "/error/code") == "no_go");
}

TEST_CASE("a session's rules change while it runs, and its evidence tells what it has asked for") {
  Service service;
  const std::string session = service.open_session(R"("network": "proxy-only", "allow": ["example.test"])");
  const auto statuses = [&] {
    return said(
        service, session,
        "for host in example.test listed.example.test; do curl -so /dev/null -w '%{http_code} ' $host; done");
  };
  CHECK(statuses() == "200 403 ");
  CHECK(state_of_session(service, session, "/evidence/network/refused/0/host") == "listed.example.test");
  CHECK(change(service, session, R"("allow": ["listed.example.test"])") == "200");
  CHECK(change(service, session, R"("allow": ["169.254.169.254"])") == Has{"403 allow: "});
  CHECK(change(service, session, R"("allow": ["GET example.test"])") ==
        Has{"400 allow: a rule needs TLS to be decrypted"});
  CHECK(statuses() == "403 200 ");
  CHECK(state_of_session(service, session, "/allow") == R"(["listed.example.test"])");
  CHECK(state_of_session(service, session, "/runs/started") == "2");
}

TEST_CASE("a session's credential is used by its runs, and seen by none") {
  Service service{{"--ca", network().folder() + "/ca.pem"}};
  const std::string session =
      service.open_session(R"("network": "proxy-only", "allow": ["example.test"], "secrets": {"S": "s3cr3t"},
      "credentials": [{"name": "KEY", "value": "the-real-value", "hosts": ["example.test"]}])");
  CHECK(said(service, session,
             R"(echo $S; env | grep -c the-real-value; curl -s https://example.test -H "Authorization: Bearer $KEY"
      curl -so /dev/null -w '%{http_code}' https://example.test -H 'Authorization: Bearer another')") ==
        "s3cr3t\n0\nhello from example.test\n403");
  service.call("DELETE", "/v1/sessions/" + session);
  CHECK(shell("grep -re s3cr3t -e the-real-value state", service.folder().path()).status == 1);
}

TEST_CASE("a session ends when it is idle or too old, says which, and leaves its workspace") {
  Service service;
  const std::string busy = service.open_session(R"("workspace": "kept")");
  const std::string run = service.detach(in(busy, "echo kept >file; sleep 1000"));
  CHECK(change(service, busy, R"("idleTimeoutMs": 50)") == "200");
  const std::string idle = service.open_session(R"("idleTimeoutMs": 300)");
  const std::string old = service.open_session();
  service.detach(in(old, "sleep 1000"));
  CHECK(change(service, old, R"("limits": {"timeoutMs": 300})") == "200");
  CHECK(eventually(
      [&] { return state_of_session(service, idle) == "idle" && state_of_session(service, old) == "expired"; }));
  CHECK(service.refusal(in(old, "true")) == Has{"410 session_ended"});
  CHECK(change(service, idle, R"("idleTimeoutMs": 1000)") == Has{"with the reason idle"});
  CHECK(field(service.call("DELETE", "/v1/sessions/" + idle).body, "/endReason") == "idle");

  CHECK(state_of_session(service, busy, "/state") == "running");
  CHECK(service.call("DELETE", "/v1/workspaces/kept").status == 409);
  REQUIRE(eventually([&] { return service.call("GET", "/v1/workspaces/kept/files/file").body == "kept\n"; }));
  service.call("DELETE", "/v1/runs/" + run);
  CHECK(eventually([&] { return state_of_session(service, busy) == "idle"; }));
  CHECK(service.call("GET", "/v1/workspaces/kept/files/file").body == "kept\n");
}

TEST_CASE("a session outlives the worker, and ends with the supervisor") {
  Service service;
  for (const int signal : {SIGTERM, SIGKILL}) {
    const std::string session = service.open_session();
    const std::string marker = "sleep 100" + std::to_string(::getpid());
    const std::string run = service.detach(in(session, "echo before >/tmp/a; cat /tmp/a; exec " + marker));
    REQUIRE(eventually([&] { return service.output_of(run) == "before\n"; }));
    service.worker().process().signal(SIGKILL);
    service.start_worker();
    CHECK(said(service, session, "cat /tmp/a") == "before\n");
    CHECK(service.state_of(run) == "running");

    service.supervisor().process().signal(signal);
    service.supervisor().finish();
    CHECK(eventually([&] { return shell("pgrep -fx '" + marker + '\'').status == 1; }));
    service.start_supervisor();
    CHECK(state_of_session(service, session) == "supervisor_stopped");
    CHECK(service.refusal(in(session, "true")) == Has{"410 session_ended"});
  }
}

}  // namespace postern::test
