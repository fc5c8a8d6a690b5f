#include <unistd.h>

#include <csignal>
#include <list>

#include "tests/support/client_hello.hpp"
#include "tests/support/programs.hpp"

namespace postern::test {

TEST_CASE("curl reaches the host that is allowed, and the refused ones are listed with their flags") {
  const TempFolder folder;
  const Ran ran =
      sandboxed({"--allow", "example.com", "--allow", "private.test", "--audit", folder / "audit", "--id", "job"},
                "curl -fsS https://example.com\n"
                "for url in https://refused.example.org http://example.com:8080 http://private.test; do fails curl "
                "-fs $url; done");
  CHECK(ran.status == 0);
  CHECK(ran.out == "hello from example.com\n");
  CHECK(ran.err == Has{"refused refused.example.org:443 (not_listed): --allow refused.example.org allows it"});
  CHECK(ran.err == Has{"--allow example.com:8080 allows it"});
  CHECK(ran.err == Has{"--allow-private private.test allows it"});
  CHECK(network().arrivals("dns refused.example.org") == 0);
  const Strings records = lines_of(folder.read("audit"));
  REQUIRE(records.size() == 4);
  CHECK(field(records[0], "/run") == "job");
  CHECK(sandboxed({"--allow", "private.test", "--allow-private", "private.test"}, "curl -fs http://private.test")
            .status == 0);
}

TEST_CASE("a request is recorded even if the workload leaves without its answer") {
  const std::string leave = R"(address=${http_proxy#http://}; address=${address%/}; exec 3<>/dev/tcp/${address/://}
      printf 'GET http://denied.test/ HTTP/1.1\r\n\r\n' >&3)";
  for (int round = 0; round < 100; ++round)
    REQUIRE(run_postern({"run", "--", "bash", "-ec", leave}).err == Has{"denied.test"});
}

TEST_CASE("with the network off there is loopback and no proxy") {
  const Ran ran =
      sandboxed({"--network", "off", "--allow", "*"}, "ip -br link | cut -d' ' -f1; env | grep -ci proxy || true");
  CHECK(ran.out == "lo\n0\n");
}

TEST_CASE("a server on localhost is reached without the proxy") {
  const TempFolder folder;
  const Ran ran = sandboxed(
      {"--audit", folder / "audit"},
      "python3 -m http.server 8000 --bind 127.0.0.1 >/dev/null 2>&1 &\n"
      "curl -s --retry 30 --retry-connrefused --retry-delay 1 -o /dev/null -w '%{http_code}' localhost:8000");
  CHECK(ran.out == "200");
  CHECK(folder.read("audit") == "");
}

TEST_CASE(
    "the host's links, routes and firewall are the same during a run and after kill -9, and the workload is dead") {
  const auto host = [] {
    return shell("ip -br address; ip route show table all; ip netns; cat /proc/self/mounts").out;
  };
  const std::string before = host();
  const std::string marker = "987.654" + std::to_string(::getpid());
  Running run{{postern_program(), "run", "--", "sh", "-c", "setsid sleep " + marker + " & echo up; wait"}};
  run.await_out("up");
  CHECK(eventually([&] { return processes_with(marker).size() == 3; }));  // Postern, sh and sleep.
  const Fd proxy = open_process(find_helper(run.process().pid(), "proxy"));
  CHECK(host() == before);
  run.process().signal(SIGKILL);
  CHECK(eventually([&] { return processes_with(marker).empty(); }));
  CHECK(wait_readable(proxy.get(), Clock::now() + patience));
  CHECK(host() == before);
}

TEST_CASE("a run whose proxy dies is ended, and says so") {
  Running run{{postern_program(), "run", "--", "sh", "-c", "echo up; sleep 100"}};
  run.await_out("up");
  const pid_t proxy = find_helper(run.process().pid(), "proxy");
  CHECK(read_file("/proc/" + std::to_string(proxy) + "/status", 65536) == Has{"CapPrm:\t0000000000000000"});
  signal_process(open_process(proxy), SIGKILL);
  const Ran ran = run.finish();
  CHECK(ran.status == 125);
  CHECK(ran.err == Has{"proxy_only_unavailable: the proxy has stopped"});
}

TEST_CASE("when a piece is missing the run is refused, and the workload never starts" *
          doctest::test_suite("unsanitized")) {
  const TempFolder folder;
  const auto failing = [&](const std::string& call, const std::string& fault) {
    return Running{{"strace", "-f", "-o", "/dev/null", "-e", "trace=" + call, "-e", "inject=" + call + ':' + fault,
                    postern_program(), "run", "--evidence", folder / "result", "--", "echo", "ran"}}
        .finish();
  };
  CHECK(failing("reboot", "error=EPERM").out == "ran\n");
  for (const std::string call : {"unshare", "setns", "sendto", "listen", "move_mount", "mount_setattr",
                                 "pivot_root", "landlock_restrict_self"}) {
    CAPTURE(call);
    const Ran ran = failing(call, "error=EPERM");
    CHECK(ran.status == 125);
    CHECK(ran.out == "");
    CHECK(ran.err == Has{"proxy_only_unavailable: "});
  }
  CHECK(field(folder.read("result"), "/outcome") == "failed_to_start");
  CHECK(failing("landlock_restrict_self", "retval=0").err == Has{"Landlock was applied, but has no effect"});
  CHECK(failing("landlock_create_ruleset", "error=ENOSYS").out == "ran\n");
  CHECK(field(folder.read("result"), "/evidence/landlock") ==
        R"({"available":false,"reason":"kernel_unsupported"})");
  CHECK(run_postern({"run", "--bwrap", folder / "none", "--", "true"}).err == Has{"proxy_only_unavailable: "});
}

TEST_CASE("a bubblewrap that ends while it starts leaves no process behind") {
  const TempFolder folder;
  const std::string fake = folder.write("bwrap", "#!/bin/sh\nsleep 71.5 &\necho bwrap: gave up >&2\n");
  REQUIRE(shell("chmod 755 . bwrap", folder.path()).status == 0);
  CHECK(run_postern({"run", "--bwrap", fake, "--", "true"}).err == Has{"bwrap: gave up"});
  CHECK(eventually([] { return processes_with("71.5").empty(); }));
}

TEST_CASE("a bubblewrap that drops a protection is caught before the workload starts") {
  const TempFolder folder;
  REQUIRE(shell("chmod 755 .", folder.path()).status == 0);
  for (const std::string dropped : {"--nothing", "--unshare-ipc", "--add-seccomp-fd"}) {
    const std::string fake =
        folder.write("bwrap", "#!/bin/bash\nfor word; do [ $word = " + dropped +
                                  " ] && skip=$([ $word = --unshare-ipc ] && echo 1 || echo 2)\n"
                                  "((skip-- > 0)) || words+=($word); done\nexec /usr/bin/bwrap ${words[@]}\n");
    REQUIRE(shell("chmod 755 " + fake).status == 0);
    const Ran ran = run_postern({"run", "--bwrap", fake, "--", "echo", "ran"});
    CHECK(ran.out == (dropped == "--nothing" ? "ran\n" : ""));
    CHECK((ran.err == Has{"the sandbox is not as it must be"}) == (dropped != "--nothing"));
  }
}

TEST_CASE("a sandbox that is not in the network that was made for it is refused") {
  const TempFolder folder;
  const std::string fake = folder.write("bwrap", "#!/bin/sh\nexec /usr/bin/bwrap --unshare-net \"$@\"\n");
  REQUIRE(shell("chmod 755 . bwrap", folder.path()).status == 0);
  const Ran ran = run_postern({"run", "--bwrap", fake, "--", "echo", "ran"});
  CHECK(ran.out == "");
  CHECK(ran.err == Has{"it is not in the network namespace"});
}

TEST_CASE("--learn lets public hosts through, loudly, and writes a list that then serves") {
  const TempFolder folder;
  const std::string work =
      "curl -fs https://b.example.com http://b.example.com http://a.test:8080; fails curl -fs http://private.test";
  folder.write("list", "# mine\nkept.test");
  const Ran ran = sandboxed({"--learn", folder / "list"},
                            work + "; fails curl -fs http://metadata.test; fails curl -fs http://missing.test");
  CHECK(ran.status == 0);
  CHECK(ran.err == Has{"EVERY PUBLIC HOST"});
  CHECK(ran.err == Has{"needs --allow as well as --allow-private"});
  CHECK(folder.read("list") == "# mine\nkept.test\na.test:8080\nb.example.com:80,443\n");
  CHECK(sandboxed({"--allowlist", folder / "list"}, work).status == 0);
  CHECK(sandboxed({"--learn", folder / "list", "--profile", "production"}, "true").err == Has{"dev profile only"});
}

TEST_CASE("runs that learn into one file add up, and its owner's edits are kept") {
  const TempFolder folder;
  const std::string list = folder.write("list", "# mine\n");
  std::list<Running> runs;
  for (int i = 0; i < 8; ++i) {
    runs.emplace_back(Strings{postern_program(), "run", "--learn", list, "--", "sh", "-c",
                              "curl -fs http://all.test http://r" + std::to_string(i) + ".test; echo done; cat"});
  }
  for (const Running& run : runs) run.await_out("done");
  SUBCASE("in place") { folder.write("list", "# mine\n!edited.test"); }
  SUBCASE("by a rename") { REQUIRE(shell("sed -i '$a !edited.test' " + list).status == 0); }
  const ino_t inode = stamp_of(list)->inode;
  for (const Running& run : runs) run.process().signal(SIGTERM);
  for (Running& run : runs) CHECK(run.finish().err == Has{"learned "});

  const std::string text = folder.read("list");
  CHECK(text.starts_with("# mine\n!edited.test\nall.test:80\n"));
  for (int i = 0; i < 8; ++i) CHECK(text == Has{"\nr" + std::to_string(i) + ".test:80\n"});
  CHECK(lines_of(text).size() == 11);
  CHECK(stamp_of(list)->inode == inode);
}

TEST_CASE("a run that learns leaves another run's guard on the file in place") {
  const TempFolder folder;
  const std::string list = folder / "list";
  Running other{{postern_program(), "run", "--workspace", folder.path(), "--learn", list, "--", "sh", "-c",
                 "echo up; cat; echo '*' >>list; cat list"}};
  other.await_out("up");
  CHECK(sandboxed({"--learn", list}, "curl -fs http://a.test").status == 0);
  const Ran ran = other.finish();
  CHECK(ran.status == 0);
  CHECK(ran.out == "up\na.test:80\n");
}

TEST_CASE("--learn adds to a file in its own encoding and line ending") {
  const TempFolder folder;
  const auto utf16 = [](const std::string& ascii) {
    std::string bytes = "\xFF\xFE";
    for (const char c : ascii) bytes += {c, '\0'};
    return bytes;
  };
  CHECK(sandboxed({"--learn", folder.write("list", utf16("b.test\r\n"))}, "curl -fs http://a.test").status == 0);
  CHECK(folder.read("list") == utf16("b.test\r\na.test:80\r\n"));
}

TEST_CASE("a refused TLS hello is reported with its true cause") {
  const TempFolder folder;
  const auto advice_on = [&](const std::string& hello) {
    const std::string send = R"(address=${http_proxy#http://}; address=${address%/}; exec 3<>/dev/tcp/${address/://}
        printf 'CONNECT a.test:443 HTTP/1.0\r\n\r\n' >&3; read -u 3; cat hello >&3; cat <&3)";
    folder.write("hello", hello);
    return run_postern({"run", "--workspace", folder.path(), "--allow", "a.test", "--allow", "!barred.test", "--",
                        "bash", "-c", send})
        .err;
  };
  CHECK(advice_on(client_hello("b.test")) == Has{"b.test:443 (sni_mismatch): --allow b.test allows it"});
  for (const Strings& row :
       std::vector<Strings>{{client_hello("a.test:443"), "server name in the TLS hello is malformed"},
                            {"\x16\x03\x01\x00\x05\x01\x00\x00\x01x"s, "the TLS hello is malformed"},
                            {client_hello("barred.test"), "barred by an exception"}}) {
    const std::string advice = advice_on(row[0]);
    CHECK(advice == Has{row[1]});
    CHECK(advice != Has{"--allow"});
  }
}

}  // namespace postern::test
