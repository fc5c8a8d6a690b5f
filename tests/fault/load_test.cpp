#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/privilege.hpp"
#include "runner/host/common/launcher.hpp"
#include "tests/fault/crowd.hpp"
#include "tests/fault/key.hpp"
#include "tests/service/service.hpp"

namespace postern::test {
namespace {

void expect(const std::string& found, const std::string& wanted) {
  if (found != wanted) throw Error("got " + found + ", not " + wanted);
}

// Answers each request at scripted.test, and keeps its connections.
class BusyOrigin {
  void serve() {
    std::vector<pollfd> watched{{origin_.fd(), POLLIN, 0}};
    for (const Peer& peer : peers_) watched.push_back({peer.fd(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), 10);
    for (size_t i = peers_.size(); i > 0; --i) {
      std::string request;
      if (watched[i].revents != 0 && !(read_some(watched[i].fd, request) && write_all(watched[i].fd, ok_response)))
        peers_.erase(peers_.begin() + static_cast<ptrdiff_t>(i) - 1);
    }
    if (watched[0].revents != 0) peers_.push_back(origin_.accept());
  }

  Origin origin_;
  std::vector<Peer> peers_;
  Crowd server_{1, [this](size_t) { serve(); }};
};

// A hundred requests: in a tunnel, kept alive, or refused.
void ask_a_hundred(const Proxy& proxy, size_t member) {
  const bool is_refused = member % 4 == 1;
  Peer client = member % 4 == 0 ? proxy.tunnel("scripted.test:80") : proxy.connect();
  const std::string request = get_request(is_refused ? random_id() + ".test/" : "scripted.test/");
  for (int count = 0; count < 100; ++count) {
    client.send(request);
    expect(verdict_of(client.read_message()), is_refused ? "403 not_listed" : "200");
  }
}

// All that a supervisor could leave behind, but for memory.
std::string holdings_of(pid_t supervisor, const std::string& state) {
  const auto lines_in = [&](const char* table) {
    return lines_of(read_file(fmt::format("/proc/{}/{}", supervisor, table), 1 << 24)).size();
  };
  return fmt::format("{} descriptors, {} threads, {} links, {} mounts, {} cgroups, {} processes, {} files",
                     descriptors_of(supervisor), list_folder(fmt::format("/proc/{}/task", supervisor)).size(),
                     lines_in("net/dev") - 3, lines_in("mountinfo"), run_cgroups().size(),
                     processes_with("/sandbox/init").size(), lines_of(shell("find", state).out).size());
}

// Waits until it has not changed for a second.
std::string settled(const std::function<std::string()>& look) {
  for (std::string last;; std::this_thread::sleep_for(1s)) {
    const std::string now = look();
    if (std::exchange(last, now) == now) return now;
  }
}

}  // namespace

TEST_CASE("under load, reloads and grants take effect at once, and touch nobody else") {
  const BusyOrigin origin;
  const TempFolder grants;
  Proxy proxy{"scripted.test", {"--grants", grants.path(), "--threads", "3"}};
  Crowd steady{12, [&](size_t member) { ask_a_hundred(proxy, member); }};
  Crowd stranger{1, [&](size_t) { expect(proxy.get("granted.test", "", "127.0.0.3"), "403 not_listed"); }};
  const auto comes_to = [&](const std::string& host, const std::string& verdict) {
    REQUIRE(eventually([&] { return proxy.get(host, "", "127.0.0.2") == verdict; }));
    for (int count = 0; count < 10; ++count) REQUIRE(proxy.get(host, "", "127.0.0.2") == verdict);
  };
  for (int round = 0; round < (is_thorough() ? 100 : 6); ++round) {
    const bool opens = round % 2 == 0;
    proxy.folder().write("list", opens ? "scripted.test\nshared.test" : "scripted.test");
    opens ? static_cast<void>(grants.write("127.0.0.2.txt", "granted.test"))
          : static_cast<void>(::unlink((grants / "127.0.0.2.txt").c_str()));
    proxy.program().process().signal(SIGHUP);
    for (const char* host : {"shared.test", "granted.test"}) comes_to(host, opens ? "200" : "403 not_listed");
  }
  steady.await_steps(12);
  CHECK(steady.stop() == "");
  CHECK(stranger.stop() == "");
}

TEST_CASE("after a soak, the proxy holds what it held before") {
  std::optional<BusyOrigin> origin;
  Proxy proxy{"scripted.test", {"--threads", "2"}};
  const pid_t pid = proxy.program().process().pid();
  const auto soak = [&](size_t requests) {
    origin.emplace();
    Crowd crowd{8, [&](size_t member) { ask_a_hundred(proxy, member); }};
    crowd.await_steps(requests / 100);
    CHECK(crowd.stop() == "");
    origin.reset();
    return settled([&] { return std::to_string(descriptors_of(pid)); });
  };
  const std::string descriptors = soak(10'000);
  const size_t memory = kibibytes_of(pid);
  const size_t requests = is_thorough() ? 1'000'000 : 30'000;
  CHECK(soak(requests) == descriptors);
  MESSAGE(requests, " requests: ", descriptors, " descriptors; ", memory, " KiB before, ", kibibytes_of(pid),
          " after");
  if (!is_sanitized()) CHECK(kibibytes_of(pid) < memory + 2048);
}

TEST_CASE("after a soak, the service holds what it held before") {
  Service service{{"--keep-results", "1s"}};
  const pid_t supervisor = service.supervisor().process().pid();
  const pid_t worker = service.worker().process().pid();
  const std::string proxied = R"(, "network": "proxy-only", "allow": ["example.test"])";
  const Strings jobs{script("true") + proxied, script("echo a >/tmp/a; sleep 9 & echo a >a"),
                     script("echo a >a") + R"(, "workspace": "w")", script("curl -sf example.test") + proxied};
  const auto soak = [&](size_t runs) {
    Crowd crowd{jobs.size(), [&](size_t member) {
                  const std::string answer = service.post(jobs[member]).read_message();
                  if (answer != Has{R"("exitCode":0)"}) throw Error(answer);
                }};
    crowd.await_steps(runs);
    CHECK(crowd.stop() == "");
    // The last spare sandboxes are built after the last run, and their lifetime starts only then.
    std::this_thread::sleep_for(HostLauncher::spare_lifetime);
    CHECK(eventually([] { return processes_with("/sandbox/init").empty(); }));
    return settled([&] {
      return fmt::format("{}, and {} descriptors of the worker",
                         holdings_of(supervisor, service.folder() / "state"), descriptors_of(worker));
    });
  };
  const auto memory = [&] {
    return kibibytes_of(supervisor) + kibibytes_of(worker) +
           kibibytes_of(find_helper(find_helper(supervisor, "spawner"), "proxy"));
  };
  const std::string holdings = soak(is_thorough() ? 1000 : 40);
  const size_t before = memory();
  const size_t runs = is_thorough() ? 10'000 : 100;
  CHECK(soak(runs) == holdings);
  CHECK(holdings == Has{" 0 links, "});
  MESSAGE(runs, " runs: ", holdings, "; ", before, " KiB before, ", memory(), " after");
  if (!is_sanitized()) CHECK(memory() < before + 8192);
}

TEST_CASE("after many sessions, the service holds what it held before") {
  Service service{{"--keep-results", "1s", "--spares", "0"}};
  const pid_t supervisor = service.supervisor().process().pid();
  const pid_t worker = service.worker().process().pid();
  const pid_t proxy = find_helper(find_helper(supervisor, "spawner"), "proxy");
  const Key key;
  const auto soak = [&](size_t sessions) {
    for (size_t count = 0; count < sessions; ++count) {
      const std::string session = service.open_session(
          count % 4 == 0 ? key.fields() : R"("network": "proxy-only", "allow": ["example.test"])");
      const std::string there = R"(, "session": ")" + session + '"';
      const std::string lasting = service.detach(script("echo up; read line") + there + R"(, "terminal": true)");
      Peer follower = service.send("GET /v1/runs/" + lasting + "/output?follow=true", "\r\n");
      follower.read_until(R"("data":"up)");
      service.call("POST", "/v1/sessions/" + session + "/ports", R"({"port": 8000})");
      const std::string request =
          count % 4 == 0 ? Key::use() : "curl -sf example.test && curl -sf --noproxy '*' example.test";
      CHECK(field(service.run(script("sleep 9 & " + request) + there), "/exitCode") == "0");
      service.call("DELETE", "/v1/sessions/" + session);
    }
    CHECK(eventually(
        [&] { return shell("find state/records state/sessions -type f", service.folder().path()).out.empty(); }));
    return settled([&] {
      return fmt::format("{}, {} helpers, and {} descriptors of the worker and {} of the proxy",
                         holdings_of(supervisor, service.folder() / "state"), processes_with("helper").size(),
                         descriptors_of(worker), descriptors_of(proxy));
    });
  };
  service.supervisor().await_err("NO_GO");  // Its first probes hold sandboxes too.
  const auto memory = [&] { return kibibytes_of(supervisor) + kibibytes_of(worker) + kibibytes_of(proxy); };
  const size_t first = is_thorough() ? 100 : 4;
  const std::string holdings = soak(first);
  const size_t before = memory();
  const size_t sessions = is_thorough() ? 1000 : 20;
  CHECK(soak(sessions) == holdings);
  CHECK(holdings == Has{" 0 links, "});
  MESSAGE(sessions, " sessions: ", holdings, "; ", before, " KiB before, ", memory(), " after");
  if (!is_sanitized()) CHECK(memory() < before + 8192);
  CHECK(key.arrivals() == (first + sessions) / 2);
  CHECK(key.strays() == "");
}

TEST_CASE("after a soak of transparent, inspected and credentialed requests, a run holds what it held before") {
  const Key key;
  // Each line of input is a count of requests for each way. The decoys take one request for each connection.
  const std::string workload = R"sh(while read count; do
        for way in 'http://plain.test' 'https://other.example.test' 'https://example.test/keyed' 'http://localhost:8081'; do
          curl -s --noproxy '*' -H "Authorization: $KEY" -w '%{http_code}\n' $(yes "$way" | head -$count) | grep -c '^[24]0[04]$' &
        done
        curl -s -H "Authorization: $KEY" -w '%{http_code}\n' $(yes https://example.test/keyed | head -$count) | grep -c '^404$' &
        curl -s -d up -w '%{http_code}\n' $(yes https://other.example.test/forbidden | head -$count) | grep -c '^403$'
        wait; echo done
      done)sh";
  Running run{Strings{postern_program(), "run", "--allow", "plain.test", "--host-port", "8081"} + Key::flags() +
                  Strings{"--", "sh", "-c", workload},
              {key.variable()}};
  const size_t batch = is_thorough() ? 250 : 10;
  std::string expected;
  const auto soak = [&](size_t batches) {
    for (size_t count = 0; count < batches; ++count) {
      run.type(std::to_string(batch) + '\n');
      expected += fmt::format("{0}\n{0}\n{0}\n{0}\n{0}\n{0}\ndone\n", batch);
      eventually([&] { return run.out().size() > expected.size() - 10 && run.out().ends_with("done\n"); });
      REQUIRE(run.out() == expected);
    }
  };
  soak(is_thorough() ? 4 : 1);
  const pid_t pid = run.process().pid();
  const std::vector<pid_t> processes{pid, find_helper(pid, "proxy"), find_helper(pid, "credentials")};
  SKIP_IF(!is_host_root(), "only root can see a helper's descriptors");
  const auto sum = [&](const std::function<size_t(pid_t)>& of) {
    return of(processes[0]) + of(processes[1]) + of(processes[2]);
  };
  const auto descriptors = [&] { return settled([&] { return std::to_string(sum(descriptors_of)); }); };
  const auto memory = [&] { return sum([](pid_t process) { return kibibytes_of(process); }); };
  const std::string held = descriptors();
  const size_t before = memory();
  const size_t spent = key.arrivals();
  const size_t batches = is_thorough() ? 40 : 2;
  soak(batches);
  CHECK(descriptors() == held);
  MESSAGE((6 * batch * batches), " requests: ", held, " descriptors; ", before, " KiB before, ", memory(),
          " after");
  if (!is_sanitized()) CHECK(memory() < before + 2048);
  CHECK(key.arrivals() == spent + 2 * batch * batches);
  CHECK(key.leaks_in(run.finish().err) + key.strays() == "");
}

}  // namespace postern::test
