#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "tests/fault/crowd.hpp"
#include "tests/fault/small_disk.hpp"
#include "tests/service/service.hpp"

namespace postern::test {

TEST_CASE("a full disk under the audit log loses no record, once there is room again") {
  const TempFolder folder;
  const SmallDisk disk{folder.path()};
  Running proxy{{postern_program(), "proxy", "--listen", "127.0.0.1:0", "--allow", "example.test", "--audit",
                 folder / "audit"}};
  Peer client = connect_from("127.0.0.1", announced_endpoint(proxy, "listening on "));
  const auto ask = [&](const std::string& host) {
    client.send(get_request(host + '/'));
    return verdict_of(client.read_message());
  };
  CHECK(ask("example.test") == "200");
  REQUIRE(eventually([&] { return !folder.read("audit").empty(); }));
  disk.fill();
  for (int count = 0; count < 99; ++count) REQUIRE(ask("denied.test") == "403 not_listed");
  proxy.await_err("No space left on device; records wait in memory");
  disk.free();
  proxy.await_err("writing works again");
  CHECK(eventually([&] { return lines_of(folder.read("audit")).size() == 100; }));
  CHECK(schema_errors("audit", folder.read("audit")) == "");
}

TEST_CASE("a full disk under the state folder refuses by name, keeps what is stored, and passes") {
  Service service;
  service.supervisor().process().signal(SIGTERM);
  service.supervisor().finish();
  const SmallDisk disk{service.folder() / "state"};
  service.start_supervisor();
  const std::string path = "/v1/workspaces/w/files/file";
  const std::string named = script("echo ran >>count") + R"(, "workspace": "w", "id": "named")";
  REQUIRE(service.call("PUT", path, "first").status == 200);

  disk.fill();
  for (const bool lacks_inodes : {false, true}) {
    if (lacks_inodes) disk.use_up_inodes();
    CHECK(service.call("PUT", path, "second").body == Has{"quota_exceeded"});
    CHECK(service.refusal(named) == Has{"No space left"});
    CHECK(service.call("GET", path).body == "first");
  }
  CHECK(service.refusal(script("true") + R"(, "workspace": "new")") == Has{"No space left"});
  disk.free();
  CHECK(service.call("PUT", path, "third").status == 200);
  CHECK(field(service.run(named), "/exitCode") == "0");
  CHECK(service.call("GET", "/v1/workspaces/w/files/count").body == "ran\n");
  CHECK(field(service.run(script("true") + R"(, "workspace": "new")"), "/exitCode") == "0");
}

TEST_CASE("a proxy without descriptors or pipes serves what it has, and then the rest") {
  Proxy proxy{"scripted.test\n.example.test"};
  const pid_t pid = proxy.program().process().pid();
  const Origin origin{443};
  Peer client = proxy.tunnel("scripted.test:443");
  Peer server = origin.accept();
  check_joined(client, server);
  std::optional<Squeeze> squeeze{std::in_place, pid, RLIMIT_NOFILE, 3};

  const std::string bulk(size_t{16} << 20, 'b');
  std::thread sender{[&] { server.send(bulk); }};
  CHECK((client.read(bulk.size()) == bulk));
  sender.join();
  Peer waiting = proxy.send(get_request("a.example.test/"));
  CHECK(waiting.stays_quiet_for(200ms));
  squeeze.reset();
  CHECK(verdict_of(waiting.read_message()) == "200");

  squeeze.emplace(pid, RLIMIT_NOFILE, 3);
  for (const char* host : {"b.example.test/", "scripted.test/"}) {
    waiting.send(get_request(host));
    CHECK(verdict_of(waiting.read_message()) == "503 overloaded");
  }
  // A list that cannot be read may have revoked something.
  proxy.folder().write("list", "new.test");
  CHECK(server.read_rest() == "<reset>");
  proxy.program().await_err("Too many open files");
  squeeze.reset();
  CHECK(eventually([&] { return proxy.get("new.test") == "200"; }));
}

TEST_CASE("a supervisor or worker that runs out of descriptors at any step says so, and recovers") {
  REQUIRE(runs_clear_all_cgroups());
  Service service{{"--spares", "0"}};
  const std::string job = script("cat /sandbox/canary; curl -s example.test") +
                          R"(, "network": "proxy-only", "allow": ["example.test"])";
  const std::string sound = field(service.run(job), "/stdout");
  REQUIRE(sound == "hello from example.test\n");
  for (Running* victim : {&service.supervisor(), &service.worker()}) {
    const pid_t pid = victim->process().pid();
    size_t refusals = 0;
    for (rlim_t limit = 8; limit < 150; ++limit) {
      std::optional<Squeeze> squeeze{std::in_place, pid, RLIMIT_NOFILE, limit};
      Peer caller = service.post(job);
      const bool is_held = caller.stays_quiet_for(100ms);
      squeeze.reset();
      const std::string answer = caller.read_message();
      CAPTURE(limit);
      INFO(answer, victim->err());
      if (answer == Has{R"("exitCode":0)"}) {
        REQUIRE(answer == Has{"hello from example.test"});
        if (!is_held) break;
      } else {
        REQUIRE(answer == Has{"Too many open files"});
      }
      ++refusals;
    }
    CHECK(refusals > 0);
    CHECK(field(service.run(job), "/stdout") == sound);
  }
  CHECK(eventually([] { return run_cgroups().empty(); }));
}

// A sanitizer's allocator would end the process.
TEST_CASE("a proxy without memory lets nothing through, and says so" * doctest::test_suite("unsanitized")) {
  Proxy proxy{"example.test"};
  const pid_t pid = proxy.program().process().pid();
  REQUIRE(proxy.get("example.test") == "200");
  std::optional<Squeeze> squeeze{std::in_place, pid, RLIMIT_DATA, (kibibytes_of(pid, "VmData") + 1024) * 1024};

  SUBCASE("for a list, which it loads once it can") {
    std::string rules = "new.test\n";
    for (int count = 0; count < 100'000; ++count) rules += std::to_string(count) + ".test\n";
    proxy.folder().write("list", rules);
    proxy.program().await_err("allowlist_error: out of memory");
    CHECK(eventually([&] { return proxy.admin("/readyz") == Has{"out of memory"}; }));
    squeeze.reset();
    CHECK(eventually([&] { return proxy.get("new.test") == "200"; }));
  }
  SUBCASE("for connections, and recovers or ends") {
    const size_t strays = network().arrivals("dns denied.test");
    const std::string head = "GET http://denied.test/ HTTP/1.1\r\nHost: a\r\nX: " + std::string(40000, 'x');
    std::vector<Peer> hoarders;
    for (int count = 0; count < 400; ++count) error_of([&] { hoarders.push_back(proxy.send(head)); });
    proxy.program().await_err("out of memory");
    for (const Peer& hoarder : hoarders) static_cast<void>(write_all(hoarder.fd(), "\r\n\r\n"));
    squeeze.reset();
    std::string verdict;
    if (!error_of([&] { verdict = proxy.get("example.test"); }).empty() || verdict != "200")
      CHECK(proxy.program().finish().err.ends_with(": out of memory\n"));
    CHECK(network().arrivals("dns denied.test") == strays);
  }
}

}  // namespace postern::test
