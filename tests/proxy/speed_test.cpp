#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <random>
#include <thread>

#include "base/file.hpp"
#include "tests/support/wire.hpp"

// What makes the proxy fast must change nothing else. Its speed is for tools/bench to show.

namespace postern::test {
namespace {

const Strings three_threads{"--threads", "3"};

std::string noise(size_t size) {
  std::minstd_rand random{7};  // NOLINT(cert-msc51-cpp): the same in every run.
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

size_t count_in_proc(Proxy& proxy, const std::string& folder) {
  return list_folder("/proc/" + std::to_string(proxy.program().process().pid()) + '/' + folder).size();
}

struct Tunnel {
  Peer client;
  Peer server;
};

// Enough for every thread to have some.
std::vector<Tunnel> open_tunnels(const Proxy& proxy, const Origin& origin) {
  std::vector<Tunnel> tunnels;
  for (int i = 0; i < 12; ++i) {
    Peer client = proxy.tunnel("scripted.test:80");
    tunnels.push_back({std::move(client), origin.accept()});
    check_joined(tunnels.back().client, tunnels.back().server);
  }
  return tunnels;
}

}  // namespace

TEST_CASE("bulk bytes arrive whole and are counted, and the pipes are given back") {
  Proxy proxy{"scripted.test"};
  const Origin origin{80};
  Peer client = proxy.tunnel("scripted.test:80");
  Peer server = origin.accept();
  const size_t idle = count_in_proc(proxy, "fd");
  const std::string bytes = "x" + noise(size_t{24} << 20);
  for (auto [from, to] : {std::pair{&client, &server}, {&server, &client}}) {
    const std::jthread writer{[&, from = from] { from->send(bytes); }};
    CHECK((to->read(bytes.size()) == bytes));
  }
  CHECK(count_in_proc(proxy, "fd") > idle);
  CHECK(eventually([&] { return count_in_proc(proxy, "fd") == idle; }));
  check_joined(client, server);
  client.close();
  server.close();
  CHECK(field(proxy.record_with(R"("event":"end")"), "/bytesDown") == std::to_string(bytes.size() + 4));
}

TEST_CASE("only a listener that no other machine can reach does without the host's congestion control") {
  const Proxy proxy{"scripted.test", {"--listen", "[::1]:3201", "--listen", "0.0.0.0:3202"}};
  const auto algorithm_at = [&](const std::string& address, uint16_t port) {
    Peer client = connect_from(address, {parse_address(address).value(), port});
    client.send(get_request("refused.test"));
    REQUIRE(verdict_of(client.read_message()) == "403 not_listed");
    return shell("ss -Hti state established sport = " + std::to_string(port) + " | awk 'NR == 2 { print $1 }'").out;
  };
  CHECK(algorithm_at("127.0.0.1", proxy.endpoint().port) == "reno\n");
  CHECK(algorithm_at("::1", 3201) == "reno\n");
  CHECK(algorithm_at("127.0.0.1", 3202) == read_file("/proc/sys/net/ipv4/tcp_congestion_control", 100));
}

TEST_CASE("a download that is cut off leaves none of its bytes for the next") {
  const Proxy proxy{"scripted.test", {"--threads", "1"}};
  const Origin origin{80};
  Peer stalled = proxy.tunnel("scripted.test:80");
  const Peer first = origin.accept();
  const std::string secret(size_t{1} << 20, 's');
  while (wait_for(first.fd(), POLLOUT, Clock::now() + std::chrono::milliseconds{300}))
    ::send(first.fd(), secret.data(), secret.size(), MSG_DONTWAIT);
  stalled.reset();
  proxy.record_with("client_closed");

  Peer client = proxy.tunnel("scripted.test:80");
  const Peer second = origin.accept();
  const std::string own(size_t{8} << 20, 'o');
  const std::jthread writer{[&] { second.send(own); }};
  CHECK((client.read(own.size()) == own));
}

TEST_CASE("urgent data does not stall what follows it") {
  const Proxy proxy{"scripted.test"};
  const Origin origin{80};
  Peer client = proxy.tunnel("scripted.test:80");
  const Peer server = origin.accept();
  const std::string before = noise(size_t{1} << 20);
  const std::jthread writer{[&] {
    server.send(before);
    ::send(server.fd(), "!", 1, MSG_OOB);
    server.send("after");
  }};
  CHECK((client.read(before.size()) == before));
  CHECK(client.read_until("after").ends_with("after"));
}

TEST_CASE("threads start under load, and share the limits, the lookups and the metrics") {
  Proxy proxy{"scripted.test", three_threads + Strings{"--max-client-connections", "12"}};
  const Origin origin{80};
  const size_t threads = count_in_proc(proxy, "task");
  const std::vector<Tunnel> tunnels = open_tunnels(proxy, origin);
  CHECK(count_in_proc(proxy, "task") == threads + 2);
  CHECK(proxy.get("scripted.test") == "429 client_limit");
  const std::string metrics = proxy.admin("/metrics");
  CHECK(metrics == Has{"postern_bytes_up_total 48\n"});
  CHECK(metrics == Has{"postern_dns_lookups_total 1\n"});
}

TEST_CASE("a budget holds over all threads") {
  const Proxy proxy{"scripted.test", three_threads + Strings{"--upload-budget", "148"}};
  const Origin origin{80};
  std::vector<Tunnel> tunnels = open_tunnels(proxy, origin);
  tunnels.front().client.send(std::string(100, 'a'));
  CHECK(tunnels.front().server.read(100).size() == 100);
  tunnels.back().client.send("a");
  CHECK(tunnels.back().server.read_rest() == "<reset>");
}

TEST_CASE("a reload and a shutdown reach every thread") {
  Proxy proxy{"scripted.test", three_threads + Strings{"--drain-timeout", "300ms"}};
  const Origin origin{80};
  std::vector<Tunnel> tunnels = open_tunnels(proxy, origin);
  SUBCASE("reload") { REQUIRE(shell("echo other.test >new && mv new list", proxy.folder().path()).status == 0); }
  SUBCASE("shutdown") {
    proxy.program().process().signal(SIGTERM);
    CHECK(proxy.program().finish().status == 0);
  }
  for (Tunnel& tunnel : tunnels) CHECK(tunnel.client.read_rest() == "<reset>");
}

}  // namespace postern::test
