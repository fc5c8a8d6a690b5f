#include <ares_version.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "net/sockets/connect.hpp"
#include "netns/namespaces.hpp"
#include "proxy/dns/hosts.hpp"
#include "tests/support/wire.hpp"

namespace postern::test {
namespace {

size_t queries_for(const std::string& name) { return network().arrivals("dns " + name + " AAAA"); }

// One of the test network's /etc files, with more lines for as long as this lives.
class Amended {
 public:
  Amended(const std::string& name, const std::string& lines)
      : path_(network().folder() + '/' + name), before_(read_file(path_, 4096)) {
    put(before_ + lines);
  }
  Amended(const Amended&) = delete;
  Amended& operator=(const Amended&) = delete;
  ~Amended() { put(before_); }

 private:
  void put(const std::string& text) const { CHECK(write_all(open_file(path_, O_WRONLY | O_TRUNC).get(), text)); }

  std::string path_;
  std::string before_;
};

}  // namespace

TEST_CASE("an answer is kept for its TTL, a failure not at all, and concurrent lookups are shared") {
  const Proxy proxy{".dns.test"};
  for (int i = 0; i < 3; ++i) CHECK(proxy.get("kept.dns.test") == "200");
  CHECK(queries_for("kept.dns.test") == 1);
  CHECK(eventually([&] { return proxy.get("brief.dns.test") == "200" && queries_for("brief.dns.test") == 2; }));

  CHECK(proxy.get("flaky.dns.test") == "502 dns_error");
  CHECK(proxy.get("flaky.dns.test") == "200");

  std::vector<Peer> clients;
  while (clients.size() < 20) clients.push_back(proxy.send(get_request("slow.dns.test/")));
  for (Peer& client : clients) CHECK(verdict_of(client.read_head()) == "200");
  CHECK(queries_for("slow.dns.test") <= (ARES_VERSION < 0x012000 ? 1 : 3));  // A newer one soon asks again.
}

TEST_CASE("search domains are not tried, and an unlisted name is not asked for") {
  const Amended resolver{"resolv.conf", "search trap.test\noptions ndots:5\n"};
  const Proxy proxy{"missing.search.test\nfound.search.test"};
  CHECK(proxy.get("missing.search.test") == "502 dns_error");
  CHECK(proxy.get("unlisted.search.test") == "403 not_listed");
  CHECK(proxy.get("found.search.test") == "200");
  CHECK(queries_for("found.search.test") == 1);
  for (const char* name : {"found.search.test.", "missing.search.test.", "unlisted.search"})
    CHECK(network().arrivals("dns "s + name) == 0);
}

TEST_CASE("/etc/hosts is honoured, and vetted") {
  const Amended hosts{"hosts", "203.0.113.10 missing.hosts.test\n169.254.169.254 sly.hosts.test\n"};
  const Proxy proxy{".hosts.test"};
  CHECK(proxy.get("missing.hosts.test") == "200");
  CHECK(proxy.get("sly.hosts.test") == "403 ssrf_floor");
}

TEST_CASE("a change of /etc/hosts is noticed while lookups follow each other closely") {
  HostsFile file;
  Deadline now = Clock::now();
  REQUIRE(file.find("missing.hosts.test", now) == nullptr);
  const Amended hosts{"hosts", "203.0.113.10 missing.hosts.test\n"};
  for (const Deadline end = now + 20ms; now < end; now += 100us) file.find("other.test", now);
  CHECK(file.find("missing.hosts.test", now) != nullptr);
}

TEST_CASE("every answer is vetted, and the next is tried when one refuses") {
  const Proxy proxy{"*:*", {"--allow-private", "private-open.test"}};
  const size_t before = network().arrivals("tcp 169.254.169.254");
  CHECK(proxy.get("mixed.test") == "200");
  CHECK(network().arrivals("tcp 169.254.169.254") == before);
  CHECK(proxy.get("fallback.test") == "200");
  CHECK(field(proxy.record_with("fallback.test"), "/address") == testnet::origin);
  CHECK(proxy.get("private-open.test") == "200");
  CHECK(proxy.get("private-closed.test") == "403 private_address");
  CHECK(proxy.get("loopback.test:8081") == "403 ssrf_floor");
  CHECK(proxy.get("host.test:8081") == "403 private_address");
  CHECK(proxy.get(testnet::refusing) == "502 connection_failed");
}

TEST_CASE("a family that hangs does not hold up the other") {
  SKIP_IF(!has_ipv6(), "this kernel has no IPv6");
  const Proxy proxy{"*"};
  CHECK(proxy.get("v6.test") == "200");
  for (const bool v6_hangs : {true, false}) {
    const char* stuck_address = v6_hangs ? testnet::scripted_v6 : testnet::scripted;
    const Origin stuck{443, stuck_address};
    const Origin working{443, v6_hangs ? testnet::scripted : testnet::scripted_v6};
    REQUIRE(::listen(stuck.fd(), 0) == 0);  // Once its queue is full, it ignores further callers.
    const Fd filler = connect_to(testnet::at(stuck_address, 443), Clock::now() + patience);
    Peer client = proxy.tunnel("dual.test:443");
    Peer server = working.accept();
    check_joined(client, server);
  }
}

TEST_CASE("a silent DNS server is a 504") {
  const Proxy proxy{"*", {"--connect-timeout", "200ms"}};
  CHECK(proxy.get("silent.test") == "504 dns_timeout");
}

TEST_CASE("a parent is sent the vetted address, and nothing that was refused here") {
  const Origin parent{3128};
  const Proxy proxy{".example.test", {"--parent", "http://me:p%40ss@scripted.test:3128"}};
  CHECK(proxy.get("other.test") == "403 not_listed");
  CHECK(proxy.get("metadata.example.test") == "403 ssrf_floor");
  CHECK_FALSE(parent.has_caller());

  Peer client = proxy.send("CONNECT example.test:443 HTTP/1.0\r\n\r\n");
  Peer server = parent.accept();
  const std::string head = server.read_head();
  CHECK(head.starts_with("CONNECT 203.0.113.10:443 "));
  CHECK(head == Has{"Proxy-Authorization: Basic bWU6cEBzcw=="});
  server.send("HTTP/1.1 200 OK\r\n\r\n");
  CHECK(verdict_of(client.read_head()) == "200");
  check_joined(client, server);

  Peer refused = proxy.send("CONNECT example.test:443 HTTP/1.0\r\n\r\n");
  Peer refusing = parent.accept();
  refusing.read_head();
  refusing.send("HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n");
  CHECK(verdict_of(refused.read_head()) == "502 parent_refused");
}

TEST_CASE("names are left to the parent only when asked") {
  const Proxy parent{"*"};
  const Proxy vetting{"*", {"--parent", parent.url()}};
  CHECK(vetting.get("here.parent.test") == "200");
  CHECK(network().arrivals("http 203.0.113.10:80 GET here.parent.test/") == 1);
  CHECK(field(parent.record_with("CONNECT"), "/host") == testnet::origin);

  const Proxy sidecar{"there.parent.test",
                      {"--parent", parent.url(), "--parent-resolves", "--dns", testnet::refusing}};
  CHECK(sidecar.get("there.parent.test") == "200");
  CHECK(field(parent.record_with("there.parent.test"), "/decision") == "allow");
  CHECK(sidecar.get("here.parent.test") == "403 not_listed");
}

}  // namespace postern::test
