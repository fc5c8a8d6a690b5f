#include <doctest/doctest.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/privilege.hpp"
#include "net/sockets/listen.hpp"
#include "service/protocol/messages.hpp"
#include "service/protocol/socket.hpp"
#include "tests/fault/crowd.hpp"
#include "tests/service/service.hpp"

namespace postern::test {
namespace {

std::string proc_file(pid_t process, const std::string& name) {
  return read_file("/proc/" + std::to_string(process) + '/' + name, 1 << 20);
}

// Searches all that the process can write to, which includes its variables.
bool memory_holds(pid_t process, const std::string& secret) {
  const Fd memory = open_file("/proc/" + std::to_string(process) + "/mem", O_RDONLY);
  for (const std::string& mapping : lines_of(proc_file(process, "maps"))) {
    const std::vector<std::string_view> words = split(mapping, "- ");
    if (words.at(2) != "rw") continue;
    const uint64_t start = parse_number<uint64_t>(words[0], 16).value();
    std::string bytes(parse_number<uint64_t>(words[1], 16).value() - start, '\0');
    REQUIRE(::pread(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(start)) > 0);
    if (bytes.find(secret) != std::string::npos) return true;
  }
  return false;
}

const std::string site_request = R"({"argv": ["/sandbox/bin/python3", "-m", "http.server", "3000"], "port": 3000})";

}  // namespace

TEST_SUITE_BEGIN("unsanitized");

TEST_CASE("the proxy and the router of `serve` are confined, and hold none of the caller's secrets or variables") {
  const TempFolder folder;
  const std::string secret = random_id();
  const std::string unnamed = random_id();
  Running serve{{postern_program(), "serve", "--secret", "KEY", "--allow", "example.test", "--evidence",
                 folder / "evidence", "--port", "3000", "--", "python3", "-m", "http.server", "3000"},
                {"KEY=" + secret, "UNNAMED=" + unnamed}};
  serve.await_out("\n");
  const pid_t parent = serve.process().pid();
  const bool can_read_memory = is_host_root();
  for (const char* kind : {"proxy", "router"}) {
    const pid_t helper = find_helper(parent, kind);

    CHECK(proc_file(helper, "status") == Has{"Seccomp:\t2"});
    CHECK(proc_file(helper, "status") == Has{"CapPrm:\t0000000000000000"});
    for (const std::string& value : can_read_memory ? Strings{secret, unnamed} : Strings{}) {
      CHECK(memory_holds(parent, value));
      CHECK_FALSE(memory_holds(helper, value));
    }
  }
  serve.process().signal(SIGINT);
  serve.finish();
  CHECK(field(folder.read("evidence"), "/evidence/helpers") ==
        R"({"proxy":{"seccomp":true,"landlock":true},"router":{"seccomp":true,"landlock":false}})");
  CHECK(schema_errors("result", folder.read("evidence")) == "");
  SKIP_IF(!can_read_memory, "only root can read a helper's memory");
}

TEST_CASE(
    "a credential's value is in a confined process of its run's own, and never in the proxy that runs share") {
  Service service;
  const std::string value = random_id() + random_id();
  const Peer caller = service.post(
      script(R"(curl -s -H "Authorization: $KEY" https://example.test; sleep 600)") +
      R"(, "network": "proxy-only", "allow": ["example.test"], "credentials": [{"name": "KEY", "value": "sk-)" +
      value + R"(", "hosts": ["example.test"]}])");
  REQUIRE(eventually([&] { return network().arrivals("key sk-" + value) == 1; }));
  const pid_t spawner = find_helper(service.supervisor().process().pid(), "spawner");
  const pid_t helper = find_helper(spawner, "credentials");
  CHECK(proc_file(helper, "status") == Has{"Seccomp:\t2"});
  CHECK(proc_file(helper, "status") == Has{"CapPrm:\t0000000000000000"});
  SKIP_IF(!is_host_root(), "only root can read a helper's memory");
  CHECK(memory_holds(helper, value.substr(8)));
  CHECK_FALSE(memory_holds(find_helper(spawner, "proxy"), value.substr(8)));
}

TEST_CASE("the worker's router is a confined process without the token, and is started again if it dies") {
  Service service;
  const std::string started = service.call("POST", "/v1/services", site_request).body;
  CHECK(field(started, "/evidence/helpers/router/seccomp") == "true");
  const pid_t worker = service.worker().process().pid();
  const pid_t router = find_helper(worker, "router");

  CHECK(proc_file(router, "status") == Has{"Seccomp:\t2"});
  const std::string visit = "curl -fsS -o /dev/null " + field(started, "/url");
  CHECK(shell(visit).status == 0);

  ::kill(router, SIGKILL);
  service.worker().await_err("the router has stopped");
  CHECK(field(service.run(script("true")), "/exitCode") == "0");
  CHECK(shell(visit).status == 0);

  SKIP_IF(!is_host_root(), "only root can read a helper's memory");
  CHECK(memory_holds(worker, test_token));
  CHECK_FALSE(memory_holds(find_helper(worker, "router"), test_token));
}

TEST_SUITE_END();

TEST_CASE("when a worker or a router is told to stop, a slow helper does not keep its port taken") {
  const auto stop_with_slow_helper = [](Running& parent, const Endpoint& port) {
    const auto take_port = [&] { listen_at(port); };
    CHECK(error_of(take_port) == Has{"already in use"});
    const Fd helper = open_process(find_helper(parent.process().pid(), "router"));
    signal_process(helper, SIGSTOP);
    parent.process().signal(SIGTERM);
    // A worker that is root has no right to kill its helper, and waits for it.
    if (!wait_readable(parent.process().ended_fd(), Clock::now() + 300ms)) signal_process(helper, SIGCONT);
    const int status = parent.finish().status;
    CHECK(error_of(take_port) == "");
    signal_process(helper, SIGCONT);
    return status;
  };
  Service service;
  const std::string url = field(service.call("POST", "/v1/services", site_request).body, "/url");
  const Endpoint port = parse_endpoint(split(url, "/").at(1)).value();
  CHECK(stop_with_slow_helper(service.worker(), port) == 0);

  Running router{{postern_program(), "router", "--listen", port.text(), "--socket", service.folder() / "socket"}};
  router.await_err("listening on");
  CHECK(stop_with_slow_helper(router, port) == 128 + SIGTERM);
}

TEST_CASE("a production supervisor hands no stream to a router that is not confined") {
  const Service service{{"--profile", "production"}};
  const auto dial_for = [&](const Confinement& router) {
    const Channel supervisor = try_to_connect_to_supervisor(service.folder() / "socket").value();
    REQUIRE(supervisor.send<Order>({"", false, DialService{std::string(32, '0'), router}}));
    return token(expect<Failed>(supervisor.receive<Answer>(Clock::now() + patience).value()).code.value());
  };
  CHECK(dial_for({}) == "not_found");
  CHECK(dial_for({"", "it failed"}) == "production_unavailable");
}

}  // namespace postern::test
