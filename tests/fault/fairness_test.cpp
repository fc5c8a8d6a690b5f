#include <doctest/doctest.h>

#include <algorithm>

#include "proxy/dns/resolver.hpp"
#include "tests/fault/crowd.hpp"
#include "tests/service/service.hpp"

// What one run, client or visitor does must not cost the others what they share.

namespace postern::test {
namespace {

// The kernel's queue of a Python server is short, and a connection that finds it full would wait for seconds.
constexpr const char* site_program = R"(import http.server as h
h.ThreadingHTTPServer.request_queue_size = 1024
h.ThreadingHTTPServer(('', 3000), h.SimpleHTTPRequestHandler).serve_forever())";
const std::string site_request =
    R"({"port": 3000, "argv": ["/sandbox/bin/python3", "-c", )" + json_string(site_program) + "]}";

struct Site {
  explicit Site(Service& service) {
    const std::string url = field(service.call("POST", "/v1/services", site_request).body, "/url");
    const std::vector<std::string_view> parts = split(url, "/");
    router = parse_endpoint(parts.at(1)).value();
    request = "GET /" + std::string(parts.at(2)) + "/ HTTP/1.1\r\nHost: router\r\n\r\n";
  }

  Peer visit() const {
    Peer visitor = connect_from("127.0.0.1", router);
    visitor.send(request);
    return visitor;
  }

  Endpoint router;
  std::string request;
};

std::vector<Peer> idle_connections(const Endpoint& server, size_t count) {
  std::vector<Peer> peers;
  while (peers.size() < count) peers.push_back(connect_from("127.0.0.1", server));
  return peers;
}

size_t threads_of(pid_t process) { return list_folder("/proc/" + std::to_string(process) + "/task").size(); }

}  // namespace

TEST_CASE("the worker and its router hold 5,000 idle connections each in a few threads, and go on serving") {
  SKIP_IF(raise_descriptor_limit() < 12000, "the limit on descriptors is too low");
  Service service;
  const Site site{service};
  const std::vector<Peer> visitors = idle_connections(site.router, 5000);
  const std::vector<Peer> callers = idle_connections(announced_endpoint(service.worker(), "listening on "), 5000);
  CHECK(site.visit().read_head() == Has{" 200 "});
  CHECK(field(service.run(script("true")), "/exitCode") == "0");
  const pid_t worker = service.worker().process().pid();
  CHECK(threads_of(worker) <= 4);
  CHECK(threads_of(find_helper(worker, "router")) <= 2);
  for (const std::vector<Peer>* held : {&visitors, &callers}) CHECK(held->back().stays_quiet_for(0ms));
}

TEST_CASE("when a server's connections run out, an idle one makes room, and a busy one does not") {
  const TempFolder folder;
  const Running worker{{postern_program(), "worker", "--socket", folder / "socket", "--listen", "127.0.0.1:0",
                        "--max-connections", "2"},
                       {"SANDBOX_WORKER_TOKEN=" + test_token}};
  const Endpoint address = announced_endpoint(worker, "listening on ");
  const auto ask = [&] {
    Peer caller = connect_from("127.0.0.1", address);
    caller.send("GET /nothing HTTP/1.1\r\n\r\n");
    return caller.read_message();
  };
  const auto begin_upload = [&] {
    Peer caller = connect_from("127.0.0.1", address);
    caller.send("POST /v1/runs HTTP/1.1\r\nAuthorization: Bearer " + test_token +
                "\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n");
    CHECK(caller.read_head() == Has{" 100 "});
    return caller;
  };
  const Peer busy = begin_upload();
  SUBCASE("idle") {
    Peer idle = connect_from("127.0.0.1", address);
    std::this_thread::sleep_for(2s);
    CHECK(ask() == Has{"unauthorized"});
    CHECK(idle.read_rest() == "<closed>");
  }
  SUBCASE("busy") {
    const Peer also_busy = begin_upload();
    std::this_thread::sleep_for(2s);
    CHECK(ask() == Has{"overloaded"});
  }
  CHECK(busy.stays_quiet_for(0ms));
}

TEST_CASE("300 visitors at once are all served, by a supervisor that has few threads for them") {
  Service service;
  const Site site{service};
  const pid_t supervisor = service.supervisor().process().pid();
  const size_t before = threads_of(supervisor);
  size_t most = 0;
  std::vector<Peer> visitors;
  while (visitors.size() < 300) {
    visitors.push_back(site.visit());
    most = std::max(most, threads_of(supervisor));
  }
  CHECK(std::ranges::count_if(visitors, [](Peer& visitor) { return visitor.read_head() == Has{" 200 "}; }) == 300);
  CHECK(most < before + 50);
}

TEST_CASE("the visitors of one service cannot take all of a router, even from one address") {
  const std::string flooded(32, 'a');
  const std::string other(32, 'b');
  const Origin hanging{8001};
  const Running router{{"prlimit", "--nofile=128", postern_program(), "router", "--listen", "127.0.0.1:0",
                        "--route", flooded + '=' + testnet::scripted + ":8001", "--route",
                        other + '=' + testnet::origin + ":80"}};
  const Endpoint address = announced_endpoint(router, "listening on ");
  const auto visit = [&](const std::string& name) {
    Peer visitor = connect_from("127.0.0.1", address);
    visitor.send("GET /" + name + "/ HTTP/1.1\r\nHost: router\r\n\r\n");
    return visitor;
  };
  std::vector<Peer> held;
  for (bool is_refused = false; !is_refused;) {
    Peer visitor = visit(flooded);
    REQUIRE(eventually([&] { return hanging.has_caller() || !visitor.stays_quiet_for(0ms); }));
    is_refused = !hanging.has_caller();
    if (is_refused) CHECK(visitor.read_head() == Has{" 503 "});
    if (!is_refused) held.push_back(hanging.accept());
    held.push_back(std::move(visitor));
  }
  CHECK(held.size() > 40);
  CHECK(visit(other).read_head() == Has{" 200 "});
}

TEST_CASE("stalled uploads hold up neither runs nor another workspace's files") {
  Service service{{"--max-runs", "2", "--queue-timeout", "20s"}};
  std::vector<Peer> stalled;
  while (stalled.size() < 8) {
    stalled.push_back(service.send("PUT /v1/workspaces/slow/files/" + std::to_string(stalled.size()),
                                   "Expect: 100-continue\r\nContent-Length: 9\r\n\r\n"));
    if (stalled.size() <= 2) CHECK(stalled.back().read_head() == Has{" 100 "});
  }
  CHECK(field(service.run(script("true")), "/exitCode") == "0");
  CHECK(service.call("PUT", "/v1/workspaces/other/files/file", "content").status == 200);
  CHECK(stalled.back().stays_quiet_for(0ms));
}

TEST_CASE("a client whose lookups hang takes no other client's") {
  const Allowlist everything = [] {
    Allowlist list;
    list.add(parse_rule("*"), "*", "test", 1);
    return list;
  }();
  const Tiers tiers;
  const Policy policy{tiers, {&everything}};
  asio::io_context never_run{one_io_thread};  // So no query is sent, and each lookup stays under way.
  Resolver resolver{never_run.get_executor(), {}};
  size_t names = 0;
  const auto is_taken_from = [&](const std::string& account) {
    const Target target{Host::parse("name-" + std::to_string(++names) + ".test").value(), 443};
    Resolver::Asker asker{never_run.get_executor(), account, {}};
    return !resolver.resolve(policy.decide(target).admitted.value(), asker).has_value();
  };
  size_t taken = 0;
  for (int tries = 0; tries < 8500; ++tries) taken += is_taken_from("greedy") ? 1 : 0;
  CHECK(taken == Resolver::max_lookups);
  CHECK(is_taken_from("other"));
}

TEST_CASE("a file that never stops growing beside the allowlist does not hold up a reload" *
          doctest::test_suite("unsanitized")) {
  const TempFolder folder;
  // The trace grows with each read of the proxy's, so there is always another change to be told of.
  const Running proxy{{"strace", "-D", "-f", "-e", "trace=read", "-o", folder / "trace", postern_program(), "proxy",
                       "--listen", "127.0.0.1:0", "--allowlist", folder.write("list", "old.test\n")}};
  proxy.await_err("listening on");
  REQUIRE(shell("echo new.test >>list", folder.path()).status == 0);
  CHECK(eventually([&] { return proxy.err() == Has{"allowlist reloaded: 2 rules"}; }));
}

}  // namespace postern::test
