
#include <thread>

#include <csignal>

#include "base/privilege.hpp"
#include "service/protocol/messages.hpp"
#include "service/protocol/socket.hpp"
#include "tests/service/service.hpp"

namespace postern::test {

TEST_CASE("the worker needs a token, holds no capability, and its socket is its user's alone") {
  CHECK(run_postern({"worker", "--listen", "127.0.0.1:0"}).err == Has{"SANDBOX_WORKER_TOKEN is not set"});
  CHECK(run_postern({"worker", "--listen", "127.0.0.1:0"}, {"SANDBOX_WORKER_TOKEN= "}).status == 2);
  Service service;
  CHECK(read_file("/proc/" + std::to_string(service.worker().process().pid()) + "/status", 65536) ==
        Has{"CapPrm:\t0000000000000000"});
  CHECK(shell("stat -c %a socket", service.folder().path()).out == "600\n");
  CHECK(run_postern({"supervisor", "--state", service.folder() / "state", "--socket", service.folder() / "other"})
            .err == Has{"another supervisor"});
  SKIP_IF(!is_host_root(), "only root can act as another user");

  // Even where the modes let another user connect.
  REQUIRE(shell("chmod 755 .; chmod 666 socket", service.folder().path()).status == 0);
  const std::string ask =
      "python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.connect(\"socket\"); s.settimeout(2); "
      "print(s.recv(1))'";
  CHECK(shell("setpriv --reuid 65519 --regid 65519 --clear-groups " + ask, service.folder().path()).out == "b''\n");
  CHECK(shell(ask, service.folder().path()).err == Has{"timed out"});
}

TEST_CASE("a production supervisor that is NO_GO stays up and runs nothing") {
  Service service{{"--profile", "production"}};
  service.supervisor().await_err("NO_GO: ");
  const Service::Response health = service.call("GET", "/health");
  CHECK(health.status == 503);
  for (const std::string check : {"hostPrimitives", "adrCosign", "productionCutoverGate"})
    CHECK(field(health.body, "/checks/" + check + "/status") == "NO_GO");
  CHECK(field(health.body, "/checks/hostPrimitives/primitives/browser/status") == "GO");
  CHECK(service.refusal(script("true")) == Has{"503 no_go"});
  CHECK(service.call("PUT", "/v1/workspaces/w/files/f", "x").status == 503);
}

TEST_CASE("the metrics count runs, refusals, starts and sessions, and tell of a supervisor that is gone") {
  Service service{{"--spares", "0"}};
  service.run(script("true"));
  service.run(script("sleep 60") + R"(, "limits": {"timeoutMs": 50})");
  service.open_session();
  service.refusal(script("true") + R"(, "allow": ["127.0.0.1"])");
  const std::string metrics = service.with_curl("api /metrics").out;
  for (const std::string line :
       {R"(runs_total{outcome="exited"} 1)", R"(runs_total{outcome="timeout"} 1)", R"(runs_total{outcome="oom"} 0)",
        R"(refusals_total{code="over_ceiling"} 1)", R"(queued{queue="runs"} 0)", "start_seconds_count 3",
        "sessions 1", "go 0", "up 1"})
    CHECK(metrics == Has{"\npostern_supervisor_" + line + '\n'});
  service.supervisor().process().signal(SIGKILL);
  wait_readable(service.supervisor().process().ended_fd(), no_deadline);
  CHECK(service.with_curl("api /metrics").out == Has{"\npostern_supervisor_up 0\n"});
  service.start_supervisor();
}

TEST_CASE("the dev profile serves only on loopback, whichever starts first") {
  const TempFolder folder;
  const Strings worker{postern_program(), "worker", "--socket", folder / "socket", "--listen", "192.0.2.2:0"};
  const Running early{worker, {"SANDBOX_WORKER_TOKEN=" + test_token}};
  const smoke::WorkerClient client{"http://" + announced_endpoint(early, "listening on ").text(), test_token};
  const Running supervisor{{postern_program(), "supervisor", "--socket", folder / "socket", "--state",
                            folder / "state", "--profile", "dev"}};
  supervisor.await_err("listening on");
  CHECK(client.request("POST", "/v1/runs", R"({"capability": "exec_argv", "argv": ["/sandbox/bin/true"]})").body ==
        Has{"listens on loopback"});
  CHECK(Running{worker, {"SANDBOX_WORKER_TOKEN=" + test_token}}.finish().err == Has{"serves only on loopback"});
}

TEST_CASE("the worker serves HTTPS") {
  Service service;
  const Ran ran = shell("openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key -out certificate",
                        service.folder().path());
  REQUIRE(ran.status == 0);
  const Running worker{
      {postern_program(), "worker", "--socket", service.folder() / "socket", "--listen", "127.0.0.1:0",
       "--tls-cert", service.folder() / "certificate", "--tls-key", service.folder() / "key"},
      {"SANDBOX_WORKER_TOKEN=" + test_token}};
  const std::string url = " https://localhost:" + std::to_string(announced_endpoint(worker, "listening on ").port) +
                          "/v1/workspaces/w/files/f";
  const std::string curl = "curl -fsS --cacert certificate -H 'Authorization: bearer " + test_token + '\'' + url;
  CHECK(shell("head -c 3000000 /dev/urandom >f; " + curl + " -T f; " + curl + " | cmp - f", service.folder().path())
            .status == 0);
}

TEST_CASE("the worker believes no success without valid evidence") {
  const TempFolder folder;
  const SupervisorSocket impostor{folder / "socket"};
  const Running worker{{postern_program(), "worker", "--socket", folder / "socket", "--listen", "127.0.0.1:0"},
                       {"SANDBOX_WORKER_TOKEN=" + test_token}};
  const smoke::WorkerClient client{"http://" + announced_endpoint(worker, "listening on ").text(), test_token};
  const std::string genuine = run_postern({"run", "--id", "it", "--network", "off", "--state", folder.path(),
                                           "--evidence", "-", "--", "true"})
                                  .out;
  const auto status_with = [&](const std::string& from, const std::string& to) {
    std::string result = genuine;
    result.replace(result.find(from), from.size(), to);
    const std::jthread answerer{[&] {
      const Channel channel = impostor.accept().value();
      channel.receive<Order>(no_deadline);
      static_cast<void>(channel.send<Answer>(Record{Capability::exec_argv, result}));
    }};
    return client
        .request("POST", "/v1/runs", R"({"capability": "exec_argv", "argv": ["/sandbox/bin/true"], "id": "it"})")
        .status;
  };
  CHECK(status_with("it", "it") == 200);
  for (const auto& change : std::vector<std::pair<std::string, std::string>>{{"\"it\"", "\"other\""},
                                                                             {"linux-bwrap-supervisor", "none"},
                                                                             {"\"evidence\"", "\"other\""},
                                                                             {"\"dev\"", "\"production\""},
                                                                             {"\"mode\":2", "\"mode\":0"},
                                                                             {"\"off\"", "\"proxy-only\""},
                                                                             {"\"hashes\"", "\"other\""},
                                                                             {"{", "["}}) {
    CHECK_MESSAGE(status_with(change.first, change.second) == 502, change.first);
  }
}

TEST_CASE("the worker smoke fails on an ineligible host, or writes an artifact that the gate does not accept") {
  Service service;
  REQUIRE(shell("ln -s " + postern_program() + " programs/postern", service.folder().path()).status == 0);
  const Strings live{"SANDBOX_WORKER_URL=http://" + announced_endpoint(service.worker(), "listening on ").text(),
                     "SANDBOX_WORKER_TOKEN=" + test_token, "SANDBOX_SMOKE_PAGE=http://example.test/"};
  const Ran strict = run_postern({"smoke", "worker"}, live);
  CHECK(strict.status == 1);
  CHECK(strict.out == Has{"FAIL: W0 "});
  CHECK(strict.out == Has{"PASS: W8 "});

  const TempFolder gate;
  const Ran lenient = run_postern(
      {"smoke", "worker", "--state", gate.path(), "--gate", gate.path(), "--record", "--json", gate / "artifact"},
      {"ALLOW_NO_GO=1"});
  CHECK_MESSAGE(lenient.status == 0, lenient.out);
  CHECK(field(gate.read("artifact"), "/status") == "NO_GO");
  CHECK(schema_errors("smoke", gate.read("artifact")) == "");
  CHECK(run_postern({"gate", "status", "--gate", gate.path()}).out == Has{"the check W0 was not passed"});
}

TEST_CASE("a supervisor waits for what a killed one had just forked to let go of the state folder") {
  Service service;
  service.supervisor().process().signal(SIGKILL);
  service.supervisor().finish();
  Running child{{"flock", service.folder() / "state/supervisor.lock", "sh", "-c", "echo held; sleep 1"}};
  child.await_out("held");
  service.start_supervisor();
  CHECK(field(service.run(script("true")), "/exitCode") == "0");
}

}  // namespace postern::test
