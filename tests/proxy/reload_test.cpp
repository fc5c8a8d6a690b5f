#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/support/wire.hpp"

namespace postern::test {
namespace {

bool comes_to(const Proxy& proxy, const std::string& host, const std::string& verdict,
              const std::string& from = "127.0.0.1") {
  return eventually([&] { return proxy.get(host, "", from) == verdict; });
}

}  // namespace

TEST_CASE("a list is reloaded however it is replaced") {
  const Proxy proxy{"old.test"};
  std::string change;
  SUBCASE("in place") { change = "echo new.test >list"; }
  SUBCASE("by rename") { change = "echo new.test >next; mv next list"; }
  SUBCASE("with the same size and time") { change = "cp -p list was; printf new.test >list; touch -r was list"; }
  SUBCASE("as PowerShell saves it") {
    change = R"(printf '\ufeffNEW.test\r\n' | iconv -f UTF-8 -t UTF-16LE >list)";
  }
  SUBCASE("as a ConfigMap") {
    REQUIRE(shell("mkdir v1; echo between.test >v1/list; ln -s v1 ..data; ln -s ..data/list link; mv link list",
                  proxy.folder().path())
                .status == 0);
    REQUIRE(comes_to(proxy, "between.test", "200"));
    change = "mkdir v2; echo new.test >v2/list; ln -s v2 ..next; mv -T ..next ..data; rm -r v1";
  }
  CHECK(proxy.get("new.test") == "403 not_listed");
  REQUIRE(shell(change, proxy.folder().path()).status == 0);
  CHECK(comes_to(proxy, "new.test", "200"));
  CHECK(proxy.get("old.test") == "403 not_listed");
}

TEST_CASE("a list is not read while a writer has it open, not even on SIGHUP") {
  Proxy proxy{"kept.test"};
  Fd writer = open_file(proxy.folder() / "list", O_WRONLY | O_TRUNC);
  REQUIRE(write_all(writer.get(), ".test\n"));
  proxy.program().process().signal(SIGHUP);
  for (const Deadline end = Clock::now() + 700ms; Clock::now() < end; std::this_thread::sleep_for(20ms)) {
    REQUIRE(proxy.get("secret.test") == "403 not_listed");
    REQUIRE(proxy.get("kept.test") == "200");
  }
  REQUIRE(write_all(writer.get(), "!secret.test\n"));
  writer.reset();
  CHECK(comes_to(proxy, "secret.test", "403 excepted"));
}

TEST_CASE("a reload closes what it forbids, and neither drops nor refuses the rest") {
  const Proxy proxy{"scripted-kept.test\nscripted-revoked.test\nexample.test"};
  const Origin origin{443};
  Peer kept = proxy.tunnel("scripted-kept.test:443");
  Peer kept_end = origin.accept();
  Peer revoked = proxy.tunnel("scripted-revoked.test:443");
  Peer revoked_end = origin.accept();
  for (const Deadline end = Clock::now() + 600ms; Clock::now() < end;) {
    proxy.folder().write("list", "scripted-kept.test\nexample.test\n");
    for (int i = 0; i < 20; ++i) REQUIRE(proxy.get("example.test") == "200");
  }
  CHECK(revoked.read_rest() == "<reset>");
  CHECK(revoked_end.read_rest() == "<reset>");
  check_joined(kept, kept_end);
}

TEST_CASE("a list that breaks means no egress, loudly, until it is mended") {
  Proxy proxy{"example.test\nscripted.test"};
  const Origin origin{443};
  Peer open = proxy.tunnel("scripted.test:443");
  CHECK(verdict_of(proxy.admin("/readyz")) == "200");
  SUBCASE("a bad line") { proxy.folder().write("list", "example.test\n*bad\n"); }
  SUBCASE("no file") { ::unlink((proxy.folder() / "list").c_str()); }
  CHECK(comes_to(proxy, "example.test", "403 allowlist_error"));
  CHECK(open.read_rest() == "<reset>");
  CHECK(verdict_of(proxy.admin("/readyz")) == "503");
  CHECK(verdict_of(proxy.admin("/healthz")) == "200");
  CHECK(proxy.admin("/metrics") == Has{"\npostern_allowlist_error 1\n"});
  proxy.program().await_err("allowlist_error");

  proxy.folder().write("list", "example.test\n");
  CHECK(comes_to(proxy, "example.test", "200"));
  CHECK(verdict_of(proxy.admin("/readyz")) == "200");
}

TEST_CASE("the last good list is kept only when asked") {
  const Proxy proxy{"example.test", {"--keep-last-good"}};
  proxy.folder().write("list", "*bad\n");
  CHECK(eventually([&] { return proxy.admin("/metrics") == Has{"\npostern_allowlist_error 1\n"}; }));
  CHECK(proxy.get("example.test") == "200");
}

TEST_CASE("a bad or missing list at the start is exit 2") {
  const TempFolder folder;
  const Ran bad =
      run_postern({"proxy", "--listen", "127.0.0.1:0", "--allowlist", folder.write("list", "a.test\n*b\n")});
  CHECK(bad.status == 2);
  CHECK(bad.err == Has{"list:2: "});
  CHECK(run_postern({"proxy", "--listen", "127.0.0.1:0", "--allowlist", folder / "none"}).status == 2);
}

TEST_CASE("a file in the grants folder adds to one client's list, and a bad one closes only that client") {
  const TempFolder grants;
  grants.write("127.0.0.2.txt", "two.test\nbarred.test\nmetadata.test\n");
  const Proxy proxy{"shared.test\n!barred.test", {"--grants", grants.path()}};
  CHECK(proxy.get("two.test", "", "127.0.0.2") == "200");
  CHECK(proxy.get("shared.test", "", "127.0.0.2") == "200");
  CHECK(proxy.get("barred.test", "", "127.0.0.2") == "403 excepted");
  CHECK(proxy.get("metadata.test", "", "127.0.0.2") == "403 ssrf_floor");
  CHECK(proxy.get("two.test", "", "127.0.0.3") == "403 not_listed");

  grants.write("127.0.0.3.txt", "*bad\n");
  CHECK(comes_to(proxy, "shared.test", "403 allowlist_error", "127.0.0.3"));
  CHECK(proxy.get("two.test", "", "127.0.0.2") == "200");
  CHECK(verdict_of(proxy.admin("/readyz")) == "200");
  ::unlink((grants / "127.0.0.2.txt").c_str());
  CHECK(comes_to(proxy, "two.test", "403 not_listed", "127.0.0.2"));
}

TEST_CASE("a writer of one list does not hold up a revocation in another") {
  const TempFolder folder;
  const Proxy proxy{"revoked.test", {"--allowlist", folder.write("busy", "kept.test\n")}};
  const Fd writer = open_file(folder / "busy", O_WRONLY | O_TRUNC);
  proxy.folder().write("list", "");
  CHECK(comes_to(proxy, "revoked.test", "403 not_listed"));
  CHECK(proxy.get("kept.test") == "200");
}

TEST_CASE("a grant file that cannot be read closes its client, since it may hold exceptions") {
  const TempFolder grants;
  const Fd writer = open_file(grants.write("127.0.0.2.txt", "!shared.test\n"), O_WRONLY);
  REQUIRE(::symlink("nowhere", (grants / "127.0.0.3.txt").c_str()) == 0);
  const Proxy proxy{"shared.test", {"--grants", grants.path()}};
  CHECK(proxy.get("shared.test") == "200");
  for (const char* client : {"127.0.0.2", "127.0.0.3"})
    CHECK(proxy.get("shared.test", "", client) == "403 allowlist_error");
}

}  // namespace postern::test
