#include "netns/gateway.hpp"

#include <linux/capability.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "base/text.hpp"
#include "deny/socket_address.hpp"
#include "net/sockets/connect.hpp"
#include "net/sockets/listen.hpp"
#include "netns/fences.hpp"
#include "netns/namespaces.hpp"
#include "selftest/smoke/groups.hpp"
#include "tests/support/programs.hpp"

namespace postern::test {
namespace {

bool reaches(const Fd& space, const Endpoint& endpoint, std::chrono::milliseconds wait = 150ms) {
  const NamespaceVisit visit{space};
  return error_of([&] { connect_to(endpoint, Clock::now() + wait); }).empty();
}

// Runs a command with our own hold on the network, which an ordinary user would lose on exec.
void administer(const Fd& space, const std::string& script) {
  const auto prepare = [&] {
    enter_network_namespace(space);
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    ::syscall(SYS_capget, &header, sets.data());
    sets[0].inheritable = 1U << CAP_NET_ADMIN;
    ::syscall(SYS_capset, &header, sets.data());
    ::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0);
  };
  REQUIRE(spawn({{"/bin/sh", "-ec", script}, {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, {0, 1, 2}, prepare})
              .wait(no_deadline)
              .value() == 0);
}

Fd listen_in(const Fd& space, uint16_t port) {
  const NamespaceVisit visit{space};
  return listen_at({Address::v4(0), port});
}

// Runs the probe with no sandbox at all, on the test network's host.
class NoSandbox final : public Sandbox {
 public:
  explicit NoSandbox(const RunSpec& spec) {
    Pipe input = make_pipe();
    Pipe output = make_pipe();
    child_ = spawn({spec.process.command, {}, {input.read.get(), output.write.get(), output.write.get()}});
    streams_ = {std::move(input.write), std::move(output.read), {}};
  }
  std::unique_ptr<Process> start_process(const ProcessSpec& /*spec*/) override { return nullptr; }
  Streams take_streams() override { return std::move(streams_); }
  const Evidence& evidence() const override { return evidence_; }
  Fd connect(uint16_t /*port*/) override { return {}; }
  void signal(int /*signal*/) override {}
  void resize_terminal(const winsize& /*size*/) override {}
  void cancel(Deadline /*when*/) override {}
  int attention_fd() const override { return child_.ended_fd(); }

 private:
  bool has_ended() override { return is_any_readable({child_.ended_fd()}); }
  RunResult finish() override { return {}; }
  void observe_use(Evidence& /*evidence*/) const override {}

  Child child_;
  Streams streams_;
  Evidence evidence_;
};

struct NoLauncher final : Launcher {
  std::unique_ptr<Sandbox> build(const RunSpec& spec) override { return std::make_unique<NoSandbox>(spec); }
};

std::unique_ptr<SandboxLink> connect_sandbox(Gateway& gateway) {
  std::unique_ptr<SandboxLink> link = gateway.add_sandbox();
  link->connect();
  return link;
}

}  // namespace

TEST_CASE("even a sandbox that could change its own network gets only TCP to its own proxy port") {
  const NamespaceVisit stay_on_the_host;
  Gateway gateway{3128};
  const auto own = connect_sandbox(gateway);
  const auto other = connect_sandbox(gateway);
  const Fd gateway_service = listen_in(gateway.space(), 8000);
  const Fd neighbour_service = listen_in(other->space(), 8000);
  const Address via = own->plan().gateway_address;
  administer(own->space(), "ip route add default via " + via.text());

  CHECK(reaches(own->space(), own->proxy(), patience));
  CHECK_FALSE(reaches(own->space(), {via, 8000}));
  CHECK_FALSE(reaches(own->space(), other->proxy()));
  CHECK_FALSE(reaches(own->space(), {other->plan().sandbox_address, 8000}));
  CHECK_FALSE(reaches(gateway.space(), {other->plan().sandbox_address, 8000}));

  SUBCASE("not from another address") {
    administer(own->space(), "ip link set eth0 arp on; ip address add 10.9.9.9/32 dev eth0; ip route add " +
                                 via.text() + " dev eth0 src 10.9.9.9");
    administer(gateway.space(), "ip route add 10.9.9.9 dev " + own->plan().gateway_name);
    CHECK_FALSE(reaches(own->space(), own->proxy()));
    administer(gateway.space(), "nft flush ruleset");
    CHECK(reaches(own->space(), own->proxy(), patience));
  }
  SUBCASE("and the next sandbox brings a flushed ruleset back") {
    administer(gateway.space(), "nft flush ruleset");
    const auto next = connect_sandbox(gateway);
    CHECK_FALSE(reaches(own->space(), {via, 8000}));
    CHECK(reaches(own->space(), own->proxy(), patience));
    CHECK(reaches(next->space(), next->proxy(), patience));
  }
  SUBCASE("and a flushed ruleset opens nothing beyond the gateway itself") {
    administer(gateway.space(), "nft flush ruleset");
    administer(other->space(), "ip route add default via " + other->plan().gateway_address.text());
    CHECK(reaches(own->space(), {via, 8000}, patience));
    CHECK_FALSE(reaches(own->space(), other->proxy()));
    CHECK_FALSE(reaches(own->space(), {other->plan().sandbox_address, 8000}));
    CHECK_FALSE(reaches(own->space(), testnet::at(testnet::origin, 80)));
  }
}

TEST_CASE("with transparent connections, whatever such a sandbox dials ends at its own sockets") {
  const NamespaceVisit stay_on_the_host;
  Gateway gateway{3128, true};
  const auto own = connect_sandbox(gateway);
  const auto other = connect_sandbox(gateway);
  std::optional<TransparentSockets> ours = own->take_transparent_sockets();
  const std::optional<TransparentSockets> theirs = other->take_transparent_sockets();
  REQUIRE(ours);
  const Fd gateway_service = listen_in(gateway.space(), 8000);
  const Address via = own->plan().gateway_address;
  administer(own->space(), "ip route add default via " + via.text());

  CHECK(reaches(own->space(), {via, dns_port}, patience));
  CHECK_FALSE(reaches(own->space(), {via, 8000}));
  CHECK_FALSE(reaches(own->space(), {via, transparent_port}));
  for (const Endpoint& dialled :
       {testnet::at(testnet::origin, 8000), other->proxy(), Endpoint{other->proxy().address, dns_port}}) {
    CHECK(reaches(own->space(), dialled, patience));
    REQUIRE(wait_readable(ours->connections.get(), Clock::now() + patience));
    CHECK(local_endpoint(Fd{::accept4(ours->connections.get(), nullptr, nullptr, SOCK_CLOEXEC)}) == dialled);
  }
  ours.reset();
  CHECK_FALSE(reaches(own->space(), testnet::at(testnet::origin, 8000)));
  CHECK_FALSE(is_any_readable({theirs->connections.get(), theirs->dns_tcp.get(), gateway_service.get()}));
}

TEST_CASE("behind a transparent fence, a socket that is tied to the link sends nothing out of it") {
  const NamespaceVisit stay_on_the_host;
  const Fd outside = enter_new_network_namespace();
  const Fd pod = enter_new_network_namespace();
  set_network_setting("ipv6/conf/default/disable_ipv6", "1");
  Links{}.add_veth({"eth0", 9, {}, false}, {"eth0"}, outside);
  administer(outside, "ip link set eth0 up");
  administer(pod, "ip address add 10.9.0.1/24 dev eth0; ip link set eth0 up; ip route add default via 10.9.0.2");
  Links{}.wait_until_running(9);
  const auto packets_sent = [] {
    const std::string table = read_file("/proc/thread-self/net/dev", 65536);
    return std::string(split(std::string_view{table}.substr(table.find("eth0:")), " ").at(10));
  };
  const auto leaks = [&](const Endpoint& receiver) {
    const std::string before = packets_sent();
    const Fd socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    REQUIRE(::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, "eth0", 4) == 0);
    const SocketAddress address{receiver};
    ::sendto(socket.get(), "a", 1, 0, address.get(), address.size());
    return packets_sent() != before;
  };
  const std::array receivers{testnet::at("10.9.0.2", dns_port), testnet::at("127.0.0.1", 9),
                             testnet::at("198.18.0.1", 9)};
  for (const Endpoint& receiver : receivers) CHECK(leaks(receiver));
  const Cidr range = parse_cidr("198.18.0.0/15");
  install_sidecar_fence(65532, {}, {&range, 1});
  for (const Endpoint& receiver : receivers) CHECK_FALSE(leaks(receiver));
  const Fd proxy = listen_at(testnet::at("127.0.0.1", transparent_port));
  CHECK(reaches(pod, testnet::at("198.19.255.254", 5432), patience));
  CHECK_FALSE(reaches(pod, testnet::at("198.20.0.1", 5432)));
}

TEST_CASE("a sandbox cannot fill the table of neighbours that it shares with the host") {
  const NamespaceVisit stay_on_the_host;
  Gateway gateway{3128};
  const auto link = connect_sandbox(gateway);
  const auto unanswered_neighbours = [&] {
    const NamespaceVisit visit{link->space()};
    const Fd socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    REQUIRE(::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, "eth0", 4) == 0);  // Then it needs no route.
    const SocketAddress nobody{testnet::at("10.9.9.9", 9)};
    REQUIRE(::sendto(socket.get(), "a", 1, 0, nobody.get(), nobody.size()) == 1);
    return split(read_file("/proc/thread-self/net/arp", 65536), "\n").size() - 1;
  };
  CHECK(unanswered_neighbours() == 0);
  administer(link->space(), "ip link set eth0 arp on");
  CHECK(unanswered_neighbours() == 1);
}

TEST_CASE("behind the sidecar's fence, a forged IPv6 source draws no reply outside") {
  SKIP_IF(!has_ipv6(), "this kernel has no IPv6");
  const NamespaceVisit stay_on_the_host;
  const Fd outside = enter_new_network_namespace();
  const Fd pod = enter_new_network_namespace();
  Links{}.add_veth({"eth0", 9}, {"eth0"}, outside);
  administer(outside, "ip address add fd00::2/64 dev eth0 nodad; ip link set eth0 up");
  administer(pod, "ip address add fd00::1/64 dev eth0 nodad; ip link set eth0 up");
  const Endpoint served = testnet::at("fd00::1", 8080);
  const Fd server = listen_at({testnet::address("::"), served.port});
  REQUIRE(reaches(outside, served, patience));

  const auto segments_outside = [&] {
    const NamespaceVisit visit{outside};
    const std::string counters = read_file("/proc/thread-self/net/snmp", 65536);
    return std::string(split(std::string_view{counters}.substr(counters.rfind("Tcp:")), " ").at(10));
  };
  const auto forgery_leaks = [&] {
    const std::string before = segments_outside();
    const Fd socket{::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    const int yes = 1;
    REQUIRE(::setsockopt(socket.get(), IPPROTO_IP, IP_FREEBIND, &yes, sizeof yes) == 0);
    const SocketAddress from{testnet::at("fd00::2", 0)};
    const SocketAddress to{served};
    REQUIRE(::bind(socket.get(), from.get(), from.size()) == 0);
    REQUIRE(::connect(socket.get(), to.get(), to.size()) != 0);
    std::this_thread::sleep_for(200ms);
    return segments_outside() != before;
  };
  CHECK(forgery_leaks());
  install_sidecar_fence(65532, {&served.port, 1});
  CHECK_FALSE(forgery_leaks());
  CHECK(reaches(outside, served, patience));
  CHECK(reaches(pod, testnet::at("::1", served.port), patience));
}

TEST_CASE("an address is reused without meeting its last holder's listener") {
  const NamespaceVisit stay_on_the_host;
  Gateway gateway{3128, false, 1};
  auto first = connect_sandbox(gateway);
  const Fd old_listener = first->take_listener();
  CHECK(error_of([&] { connect_sandbox(gateway); }) == Has{"addresses are in use"});
  first.reset();
  const auto second = connect_sandbox(gateway);
  CHECK(reaches(second->space(), second->proxy(), patience));
  CHECK_FALSE(wait_readable(old_listener.get(), Clock::now()));
}

TEST_CASE("the host's firewall and routes are untouched, and have no say on a sandbox's link") {
  administer(network().host_space(),
             "ip route add 10.207.0.0/16 via 192.0.2.1\n"
             "nft 'add table inet host; add chain inet host in { type filter hook input priority 0; policy drop; };"
             "add rule inet host in iifname testnet accept'");
  Running run{{postern_program(), "run", "--allow", "example.test", "--", "sh", "-c", "curl -s example.test; cat"}};
  const bool answered = eventually([&] { return run.out() == "hello from example.test\n"; });
  administer(
      network().host_space(),
      "test \"$(nft list tables)\" = 'table inet host'; nft delete table inet host; ip route del 10.207.0.0/16");
  CHECK(answered);
}

TEST_CASE("the egress smoke fails when the isolation is taken away") {
  NoLauncher launcher;
  std::map<std::string, smoke::Finding> findings;
  smoke::check_egress({&network(), launcher, postern_program(), [] {},
                       [&](const smoke::Finding& finding) { findings[finding.id] = finding; }});
  for (const auto& entry : findings)
    CHECK_MESSAGE(entry.second.status != smoke::Finding::Status::passed, entry.first);
  for (const char* id : {"P0", "P1", "P14"}) CHECK(findings.at(id).detail == Has{"gave 200, not ENETUNREACH"});
}

}  // namespace postern::test
