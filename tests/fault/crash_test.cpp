#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "tests/fault/crowd.hpp"
#include "tests/service/service.hpp"
#include "tests/support/dice.hpp"

namespace postern::test {
namespace {

int rounds() { return is_thorough() ? 300 : 20; }
void pause_up_to(Dice& dice, std::chrono::microseconds most) {
  std::this_thread::sleep_for(dice.below(most.count()) * 1us);
}

}  // namespace

TEST_CASE("a run or its proxy that is killed at any moment lets nothing out, and leaves nothing that lasts") {
  const TempFolder workspace;
  const TempFolder records;
  workspace.write("precious", "kept");
  const std::string marker = "marker-" + random_id();
  const std::string knock = R"(for try in $(seq 500); do
      (exec 3<>/dev/tcp/203.0.113.10/8080) 2>/dev/null; curl -s example.test example.test:8080 >/dev/null; done)";
  const std::string mounts = read_file("/proc/self/mountinfo", 1 << 20);
  const size_t strays = network().arrivals("tcp 203.0.113.10:8080");
  Dice dice{2};
  for (int round = 0; round < 2 * rounds(); ++round) {
    Running run{{postern_program(), "run", "--workspace", workspace.path(), "--allow", "example.test", "--evidence",
                 records / "evidence", "--", "bash", "-c", knock, marker}};
    const bool kills_proxy = round % 2 == 1;
    const pid_t pid = run.process().pid();
    while (kills_proxy && children_of(pid).empty())
      REQUIRE_FALSE(wait_readable(run.process().ended_fd(), Clock::now()));
    pause_up_to(dice, 40ms);
    ::kill(kills_proxy ? children_of(pid).at(0) : pid, SIGKILL);
    const Ran ran = run.finish();
    CAPTURE(round);
    INFO(ran.err);
    REQUIRE(ran.status == (kills_proxy ? 125 : 137));
    if (kills_proxy) REQUIRE(ran.err == Has{"proxy_only_unavailable: the proxy has stopped"});
    REQUIRE(eventually([&] { return processes_with(marker).empty(); }));
    if (exists(records / "evidence")) REQUIRE(field(records.read("evidence"), "/exitCode") != "0");
  }
  CHECK(network().arrivals("tcp 203.0.113.10:8080") == strays);
  CHECK(list_folder(workspace.path()) == Strings{"precious"});
  CHECK(workspace.read("precious") == "kept");
  CHECK(read_file("/proc/self/mountinfo", 1 << 20) == mounts);

  CHECK(sandboxed({"--allow", "example.test:8080"}, "curl -s example.test:8080").out ==
        "hello from example.test:8080\n");
  CHECK(network().arrivals("tcp 203.0.113.10:8080") == strays + 1);
  CHECK(runs_clear_all_cgroups());
}

TEST_CASE("a supervisor or worker that is killed at any moment loses no stored file, and runs no id twice") {
  Service service;
  const std::string path = "/v1/workspaces/w/files/file";
  const auto version = [](int number) {
    return std::string(size_t{1} << 20, static_cast<char>('a' + number % 26));
  };
  const std::string marker = "321.765" + std::to_string(::getpid());
  std::string stored = version(25);
  REQUIRE(service.call("PUT", path, stored).status == 200);
  Dice dice{3};
  for (int round = 0; round < rounds(); ++round) {
    CAPTURE(round);
    const std::string id = "run-" + std::to_string(round);
    const std::string job = script("echo " + id + " >>ran") + R"(, "workspace": "w", "id": ")" + id + '"';
    Peer upload = service.send("PUT " + path, "Content-Length: 1048576\r\n\r\n");
    std::thread sender{[&] { static_cast<void>(write_all(upload.fd(), version(round))); }};
    const Peer quick = service.post(job);
    const Peer slow = service.post(script("sleep " + marker) + R"(, "network": "proxy-only")");
    pause_up_to(dice, 40ms);

    const bool kills_worker = round % 2 == 0;
    Running& victim = kills_worker ? service.worker() : service.supervisor();
    victim.process().signal(SIGKILL);
    victim.finish();
    std::string answer;
    error_of([&] { answer = upload.read_message(); });
    ::shutdown(upload.fd(), SHUT_RDWR);
    sender.join();
    if (!kills_worker) REQUIRE(wait_readable(slow.fd(), Clock::now() + patience));
    kills_worker ? service.start_worker() : service.start_supervisor();
    REQUIRE(eventually([&] { return processes_with(marker).empty(); }));

    const std::string found = service.call("GET", path).body;
    REQUIRE((found == version(round) || (found == stored && !answer.starts_with("HTTP/1.1 200"))));
    REQUIRE(service.call("PUT", path, stored = version(round)).status == 200);
    const int again = service.call("POST", "/v1/runs", '{' + job + '}').status;
    REQUIRE((again == 200 || again == 202 || again == 410));
  }
  Strings ran = lines_of(service.call("GET", "/v1/workspaces/w/files/ran").body);
  std::ranges::sort(ran);
  CHECK(ran.size() > 1);
  CHECK((std::ranges::adjacent_find(ran) == ran.end()));
  CHECK(field(service.run(script("ls -A") + R"(, "workspace": "w")"), "/stdout") == "file\nran\n");
}

TEST_CASE("a proxy that is killed under load starts again on its port, and tears no later record") {
  const TempFolder folder;
  const Endpoint address = testnet::at("127.0.0.1", 3129);
  const std::string torn = R"({"time":"20)";
  folder.write("audit", torn);
  const size_t strays = network().arrivals("dns denied.test");
  Crowd crowd{4, [&](size_t member) {
                Peer client = connect_from("127.0.0.1", address);
                client.send(get_request(member == 0 ? "example.test/" : "denied.test/"));
                client.read_message();
              }};
  Dice dice{4};
  for (int round = 0; round < rounds(); ++round) {
    Running proxy{{postern_program(), "proxy", "--listen", address.text(), "--allow", "example.test", "--audit",
                   folder / "audit"}};
    proxy.await_err("listening on");
    const size_t before = folder.read("audit").size();
    REQUIRE(eventually([&] { return stamp_of(folder / "audit")->size > static_cast<off_t>(before); }));
    pause_up_to(dice, 10ms);
    proxy.process().signal(SIGKILL);
    REQUIRE(proxy.finish().status == 137);
  }
  crowd.stop();
  const Strings lines = lines_of(folder.read("audit"));
  CHECK(lines.at(0) == torn);
  CHECK(std::ranges::count_if(lines, [](const std::string& line) { return line.rfind(R"({"time")") != 0; }) == 0);
  CHECK(network().arrivals("dns denied.test") == strays);
}

}  // namespace postern::test
