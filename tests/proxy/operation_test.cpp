#include <sys/resource.h>

#include <csignal>

#include "tests/support/wire.hpp"

namespace postern::test {

TEST_CASE("each decision has a record that fits the schema, and is counted") {
  const Proxy proxy{"# first\nexample.test"};
  CHECK(proxy.get("example.test") == "200");
  CHECK(proxy.get("other.test") == "403 not_listed");
  CHECK(verdict_of(proxy.send("\"\x01 nonsense\r\n\r\n").read_head()) == "400 bad_request");
  proxy.record_with("bad_request");
  const std::string allowed = proxy.record_with("example.test");
  CHECK(field(allowed, "/decision") == "allow");
  CHECK(field(allowed, "/rule") == proxy.folder() / "list:2");
  CHECK(field(allowed, "/address") == testnet::origin);
  CHECK(field(proxy.record_with("other.test"), "/reason") == "not_listed");
  CHECK(lines_of(proxy.folder().read("audit")).size() == 3);
  CHECK(schema_errors("audit", proxy.folder().read("audit")) == "");
  const std::string metrics = proxy.admin("/metrics");
  CHECK(metrics == Has{"postern_requests_total{decision=\"deny\",reason=\"not_listed\"} 1\n"});
  CHECK(metrics != Has{".test"});
}

TEST_CASE("a long tunnel is in the log before it ends, and SIGHUP reopens the log") {
  Proxy proxy{"*"};
  const Origin origin{443};
  const Peer client = proxy.tunnel("scripted.test:443");
  CHECK(field(proxy.record_with("scripted.test"), "/event") == "open");
  REQUIRE(shell("mv audit audit.1", proxy.folder().path()).status == 0);
  proxy.program().process().signal(SIGHUP);
  REQUIRE(eventually([&] { return exists(proxy.folder() / "audit"); }));
  proxy.get("later.test");
  proxy.record_with("later.test");
  CHECK(proxy.folder().read("audit.1") != Has{"later.test"});
}

TEST_CASE("a full log stalls nothing, and is reported") {
  Running program{{postern_program(), "proxy", "--listen", "127.0.0.1:0", "--allow", "*", "--audit", "/dev/full"}};
  Peer client = connect_from("127.0.0.1", announced_endpoint(program, "listening on "));
  for (int i = 0; i < 2; ++i) {
    client.send(get_request("example.test/"));
    CHECK(verdict_of(client.read_message()) == "200");
    program.await_err("No space left");
  }
}

TEST_CASE("the Squid format is read back by check --squid-log") {
  const Proxy proxy{"kept.test\ndropped.test", {"--audit-format", "squid"}};
  for (const char* host : {"kept.test", "dropped.test", "dropped.test", "never.test"}) proxy.get(host);
  CHECK(proxy.record_with("never.test") == Has{" 127.0.0.1 TCP_DENIED/403 "});
  const Ran ran = run_postern({"check", "--allow", "kept.test", "--squid-log", proxy.folder() / "audit"});
  CHECK(ran.status == 1);
  CHECK(lines_of(ran.out).size() == 1);
  CHECK(ran.out == Has{"deny dropped.test:80 not_listed - (2 requests"});
}

TEST_CASE("the proxy's own ports cannot be reached through it") {
  Running program{{postern_program(), "proxy", "--listen", ":3128", "--admin", ":9090", "--allow", "*:*",
                   "--allow-private", "all"}};
  program.await_err("listening on");
  for (const std::string port : {"8081", "9090", "3128"}) {
    Peer client = connect_from("127.0.0.1", testnet::at("127.0.0.1", 3128));
    client.send(get_request("host.test:" + port + '/'));
    CHECK(verdict_of(client.read_head()) == (port == "8081" ? "200" : "403 ssrf_floor"));
  }
}

TEST_CASE("only the clients that are named may use the proxy, on the ports that are set") {
  const Proxy proxy{"example.test", {"--allow-client", "127.0.0.2/31", "--default-ports", "8080"}};
  CHECK(proxy.get("example.test:8080", "", "127.0.0.3") == "200");
  CHECK(proxy.get("example.test:80", "", "127.0.0.3") == "403 port_not_listed");
  CHECK(proxy.get("example.test:8080", "", "127.0.0.4") == "403 client_not_allowed");
}

TEST_CASE("a slow head and an idle tunnel are ended") {
  const Proxy proxy{"*", {"--head-timeout", "300ms", "--idle-timeout", "300ms"}};
  const Origin origin{443};
  Peer idle = proxy.tunnel("scripted.test:443");
  CHECK(verdict_of(proxy.send("GET http://exam").read_rest()) == "408 request_timeout");
  CHECK(idle.read_rest() == "<reset>");
}

TEST_CASE("a client at its limit leaves room for others") {
  const Proxy proxy{"*", {"--max-client-connections", "2"}};
  const Peer one = proxy.connect();
  Peer two = proxy.connect();
  CHECK(proxy.get("example.test") == "429 client_limit");
  CHECK(proxy.get("example.test", "", "127.0.0.2") == "200");
  two.close();
  CHECK(eventually([&] { return proxy.get("example.test") == "200"; }));
}

TEST_CASE("by default one client may hold 8,192 connections, if descriptors allow") {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  const Proxy proxy{"*"};
  std::vector<Peer> held;
  while (held.size() < (limit.rlim_max >= 20000 ? 8192 : limit.rlim_max / 4)) held.push_back(proxy.connect());
  CHECK(proxy.get("example.test") == "200");
}

TEST_CASE("tunnels can take nearly all the descriptors there are") {
  raise_descriptor_limit();
  const Running proxy{{"/usr/bin/prlimit", "--nofile=2000", postern_program(), "proxy", "--listen", "127.0.0.1:0",
                       "--threads", "2", "--allow", "scripted.test:8443", "--audit", "/dev/null"}};
  const Endpoint address = announced_endpoint(proxy, "listening on ");
  const Origin origin{8443};
  std::vector<std::pair<Peer, Peer>> tunnels;
  for (;;) {
    Peer client = connect_from(Address::v4(0x7f000001 + static_cast<uint32_t>(tunnels.size())).text(), address);
    client.send("CONNECT scripted.test:8443 HTTP/1.0\r\n\r\n");
    if (const std::string verdict = verdict_of(client.read_head()); verdict != "200") {
      CHECK(verdict == "503 overloaded");
      break;
    }
    tunnels.emplace_back(std::move(client), origin.accept());
  }
  CHECK(tunnels.size() > 800);
  for (auto& [client, server] : tunnels) check_joined(client, server);
}

TEST_CASE("upload and download budgets") {
  for (const std::string flag : {"--upload-budget", "--download-budget"}) {
    const Proxy proxy{"*", {flag, "1K"}};
    CHECK(proxy.get("example.test") == "200");
    const Origin origin{443};
    Peer client = proxy.tunnel("scripted.test:443");
    Peer server = origin.accept();
    (flag == "--upload-budget" ? client : server).send(std::string(2000, 'x'));
    CHECK((flag == "--upload-budget" ? server : client).read_rest() == "<reset>");
    CHECK(proxy.get("example.test") == "403 over_budget");
    CHECK(proxy.get("example.test", "", "127.0.0.2") == "200");
  }
}

TEST_CASE("SIGTERM turns readiness off, lets connections finish, and exits 0") {
  Strings flags;
  SUBCASE("they finish") {}
  SUBCASE("the deadline comes") { flags = {"--drain-timeout", "2s"}; }
  Proxy proxy{"*", flags};
  const Origin origin{443};
  Peer client = proxy.tunnel("scripted.test:443");
  Peer server = origin.accept();
  proxy.program().process().signal(SIGTERM);
  CHECK(eventually([&] { return verdict_of(proxy.admin("/readyz")) == "503"; }));
  check_joined(client, server);
  if (flags.empty()) {
    client.close();
    server.close();
  }
  CHECK(proxy.program().finish().status == 0);
  CHECK(field(lines_of(proxy.folder().read("audit")).back(), "/event") == "end");
}

TEST_CASE("the program is built hardened" * doctest::test_suite("unsanitized")) {
  const std::string elf = shell("readelf --wide --segments --dynamic --dyn-syms " + postern_program()).out;
  for (const char* mark : {"Flags: NOW PIE", "GNU_RELRO", "__stack_chk_fail", "__memcpy_chk"})
    CHECK_MESSAGE(elf.find(mark) != std::string::npos, mark);
  // libstdc++ may be linked statically, so its assertions are known by the words of the one in vector's operator[].
  CHECK(shell("grep -qF '__n < this->size()' " + postern_program()).status == 0);
  CHECK(elf.find(" RWE ") == std::string::npos);
}

TEST_CASE("the proxy confines itself, and still follows its list to a new release" *
          doctest::test_suite("unsanitized")) {
  const TempFolder folder;
  folder.write("1/list", "old.test");
  folder.write("2/list", "new.test\nstraße.test");
  const auto release = [&](const std::string& target) {
    REQUIRE(shell("ln -s " + target + " next; mv -T next current", folder.path()).status == 0);
  };
  release("1");
  Proxy proxy{"", {"--allowlist", folder / "current/list"}};
  CHECK(proxy.program().err() == Has{"confined by Landlock\npostern: confined by seccomp\n"});
  const std::string threads = "/proc/" + std::to_string(proxy.program().process().pid()) + "/task/";
  for (const std::string& thread : list_folder(threads))
    CHECK(read_file(threads + thread + "/status", 65536) == Has{"Seccomp:\t2"});
  release("2");
  CHECK(eventually([&] { return proxy.get("new.test") == "200"; }));

  // A file elsewhere is closed to it, though not to us.
  const std::string elsewhere = "/dev/shm/postern-test-" + random_id();
  REQUIRE(shell("mkdir " + elsewhere + "; echo far.test >" + elsewhere + "/list").status == 0);
  release(elsewhere);
  CHECK(eventually([&] { return proxy.get("far.test") == "403 allowlist_error"; }));
  CHECK(proxy.admin("/readyz") == Has{"restart if it has moved"});
  CHECK(Proxy{"", {"--allowlist", folder / "current/list"}}.get("far.test") == "200");
  remove_tree(elsewhere);
}

TEST_CASE("the allocator's settings cannot start a thread that escapes the confinement" *
          doctest::test_suite("unsanitized")) {
  const TempFolder folder;
  Running proxy{
      {postern_program(), "proxy", "--listen", "127.0.0.1:0", "--allowlist", folder.write("list", "a.test")},
      {"MALLOC_CONF=background_thread:true"}};
  proxy.await_err("listening");
  const std::string threads = "/proc/" + std::to_string(proxy.process().pid()) + "/task/";
  // The test may run under a filter itself, as in a container.
  const auto filters_of = [](const std::string& task) {
    const std::string status = read_file(task + "/status", 65536);
    return std::stoi(status.substr(status.find('\t', status.find("Seccomp_filters:"))));
  };
  for (const std::string& thread : list_folder(threads))
    CHECK(filters_of(threads + thread) > filters_of("/proc/self"));
}

TEST_CASE("the configuration file") {
  const TempFolder folder;
  folder.write("beside.txt", "beside.test\n");
  SUBCASE("flags override it, and its paths are relative to it") {
    const std::string file = folder.write(
        "c.toml", "\xef\xbb\xbflisten = 'nonsense'\r\nallow = ['key.test']\r\ndefault_ports = 8080\r\n");
    const Proxy proxy{"", {"--config", file}};
    CHECK(proxy.get("key.test:8080") == "200");
    Running relative{{postern_program(), "proxy", "--config",
                      folder.write("r.toml", "listen = '127.0.0.1:0'\nallowlist = 'beside.txt'\n")}};
    relative.await_err("1 rules");
  }
  SUBCASE("an unknown key or a bad value is an error with its line") {
    for (const std::string line :
         {"alow = 'x'", "[limits]", "max-head = 'big'", "require-grant = 'maybe'", "audit = ['a', 'b']", "= 1"}) {
      const Ran ran =
          run_postern({"proxy", "--config", folder.write("c.toml", "allow = 'a.test'\n" + line + '\n')});
      CHECK(ran.status == 2);
      CHECK(ran.err == Has{"c.toml:2: "});
    }
  }
  SUBCASE("deep nesting is an error, and dots in strings and comments are none") {
    const auto times = [](size_t count, const std::string& piece) { return join(Strings(count, piece), ""); };
    const std::string dots = times(50'000, "a.") + 'a';
    for (const std::string& line :
         {dots + " = 1", '[' + dots + ']', "[[" + dots + "]]", "a = {" + dots + " = 1}",
          times(50'000, "\"#\" . ") + "a = 1", R"(a = {b = """\""""", c = '\', )" + dots + " = 1}",
          "a = " + times(50'000, "["), "a = " + times(50'000, "{a = "),
          "a = " + times(250, '{' + times(200, "a.") + "a = ") + '1' + times(250, "}")}) {
      const Ran ran =
          run_postern({"proxy", "--config", folder.write("c.toml", "allow = 'a.test'\n" + line + '\n')});
      CHECK_MESSAGE(ran.status == 2, printable(line, 40));
      CHECK(ran.err == Has{"c.toml:2: "});
      CHECK(ran.err == Has{"nested"});
    }
    const std::string list = "allow = [" + times(300, "'a.test', \"b.test\", '''c.test''', # d.test\n") + "]";
    CHECK(Proxy{"", {"--config", folder.write("c.toml", list)}}.get("c.test") == "200");
  }
  SUBCASE("the sample works, on a read-only filesystem, and names every flag") {
    const std::string sample = conf_file("proxy.toml");
    Running program{{postern_program(), "run", "--network", "off", "--ro", postern_program(), "--ro",
                     parent_of(sample), "--", postern_program(), "proxy", "--config", sample}};
    program.await_err("listening on 127.0.0.1:3128");
    for (const std::string& line : lines_of(run_postern({"proxy", "--help"}).out)) {
      if (line.starts_with("  --") && !line.starts_with("  --config"))
        CHECK(read_file(sample, 65536) == Has{line.substr(4, line.find(' ', 4) - 4) + " = "});
    }
  }
}

}  // namespace postern::test
