#include "allowlist/base64.hpp"
#include "tests/support/wire.hpp"

namespace postern::test {
namespace {

struct Signers {
  TempFolder keys;
  Ran made = shell("for name in old new stranger; do postern grant keygen $name; done", keys.path());
  Strings trusted{"--grant-key", keys / "old.pub", "--grant-key", keys / "new.pub"};

  std::string sign(const std::string& key, const Strings& flags) const {
    const Ran ran = run_postern(Strings{"grant", "sign", "--key", keys / key} + flags);
    REQUIRE_MESSAGE(ran.status == 0, ran.err);
    return std::string(trim(ran.out));
  }
};

std::string showing(const std::string& token) {
  return "Proxy-Authorization: Basic " + to_base64("run:" + token) + "\r\n";
}

}  // namespace

TEST_CASE_FIXTURE(Signers, "a signed grant adds to the shared list for one run") {
  const Proxy proxy{"shared.test\n!barred.test", trusted};
  const std::string token =
      sign("new", {"--run", "job-1", "--allow", "own.test", "--allow", "barred.test", "--allow", "private.test"});
  CHECK(proxy.get("own.test") == "403 not_listed");
  CHECK(proxy.get("own.test", showing(token)) == "200");
  CHECK(proxy.get("shared.test", showing(token)) == "200");
  CHECK(proxy.get("barred.test", showing(token)) == "403 excepted");
  CHECK(proxy.get("private.test", showing(token)) == "403 private_address");
  CHECK(proxy.get("own.test", showing(sign("old", {"--allow", "own.test"}))) == "200");
  CHECK(field(proxy.record_with("job-1"), "/host") == "own.test");
  CHECK(proxy.folder().read("audit") != Has{token.substr(10, 20)});

  Peer client = proxy.send(get_request("own.test/", showing(token)) + get_request("own.test/"));
  CHECK(verdict_of(client.read_message()) == "200");
  CHECK(verdict_of(client.read_message()) == "403 not_listed");
  CHECK(run_postern({"grant", "verify", "--grant-key", keys / "new.pub", token}).out == Has{"allow own.test\n"});
  CHECK(run_postern({"grant", "verify", "--grant-key", keys / "old.pub", token}).status == 1);
  CHECK(run_postern({"grant", "keygen", keys / "new"}).err == Has{"never overwritten"});
}

TEST_CASE_FIXTURE(Signers, "a forged, altered or misplaced grant gets nothing") {
  const Proxy proxy{"shared.test", trusted};
  std::string bound = sign("new", {"--client", "127.0.0.2"});
  CHECK(proxy.get("shared.test", showing(bound), "127.0.0.2") == "200");
  CHECK(proxy.get("shared.test", showing(bound)) == "407 grant_invalid");
  CHECK(proxy.get("shared.test", showing(bound.insert(4, "YWxsb3cgKiAK")), "127.0.0.2") == "407 grant_invalid");
  CHECK(proxy.get("shared.test", showing(sign("stranger", {}))) == "407 grant_invalid");
}

TEST_CASE_FIXTURE(Signers, "expiry closes an open tunnel") {
  const Proxy proxy{"", trusted};
  const Origin origin{443};
  const std::string grant = showing(sign("new", {"--allow", "scripted.test", "--ttl", "2s"}));
  Peer client = proxy.tunnel("scripted.test:443", grant);
  Peer server = origin.accept();
  check_joined(client, server);
  CHECK(client.read_rest() == "<reset>");
  CHECK(proxy.get("scripted.test", grant) == "407 grant_expired");
}

TEST_CASE_FIXTURE(Signers, "a budget holds across connections, for its run alone") {
  const Proxy proxy{"example.test\nscripted.test", trusted};
  const Origin origin{443};
  const std::string grant = showing(sign("new", {"--budget", "1000"}));
  Peer first = proxy.tunnel("scripted.test:443", grant);
  first.send(std::string(600, 'x'));
  Peer first_end = origin.accept();
  first_end.read(600);
  Peer second = proxy.tunnel("scripted.test:443", grant);
  Peer second_end = origin.accept();
  second.send(std::string(600, 'x'));
  CHECK(second_end.read_rest() == "<reset>");
  CHECK(proxy.get("example.test", grant) == "403 over_budget");
  CHECK(proxy.get("example.test", showing(sign("new", {"--budget", "1000"}))) == "200");
}

TEST_CASE_FIXTURE(Signers, "a challenge keeps the connection for the answer") {
  const Proxy proxy{"example.test", trusted + Strings{"--require-grant"}};
  const std::string connect = "CONNECT example.test:443 HTTP/1.1\r\nHost: example.test:443\r\n";
  Peer client = proxy.send(connect + "\r\n");
  const std::string challenge = client.read_message();
  CHECK(verdict_of(challenge) == "407 grant_required");
  CHECK(challenge == Has{"Proxy-Authenticate: Basic"});
  client.send(connect + showing(sign("new", {})) + "\r\n");
  CHECK(verdict_of(client.read_head()) == "200");
}

TEST_CASE_FIXTURE(Signers, "curl, git and Python work through the proxy, with a grant") {
  const Proxy proxy{"", trusted + Strings{"--require-grant"}};
  REQUIRE(shell("git init -q source; echo content >source/file; git -C source add file\n"
                "git -C source -c user.name=test -c user.email=test@example.test commit -qm first\n"
                "git clone -q --bare source files/granted.git; git -C files/granted.git update-server-info; rm -rf "
                "source",
                network().folder())
              .status == 0);
  const auto through = [&](const std::string& credentials, const std::string& command) {
    return shell("export http_proxy=http://" + credentials + proxy.endpoint().text() +
                     "; export https_proxy=$http_proxy\n" + command,
                 keys.path());
  };
  const std::string grant = "run:" + sign("new", {"--allow", "example.test"}) + '@';
  for (const std::string scheme : {"http", "https"}) {
    const std::string url = scheme + "://example.test/";
    for (const std::string& command :
         {"curl -fsS " + url, "git clone -q " + url + "granted.git " + scheme,
          "python3 -c 'import urllib.request as r, ssl; r.urlopen(\"" + url +
              "\", context=ssl.create_default_context(cafile=\"" + network().folder() + "/ca.pem\"))'"}) {
      CAPTURE(command);
      CHECK(through("", command).err == Has{"407"});
      const Ran ran = through(grant, command);
      CHECK_MESSAGE(ran.status == 0, ran.err);
    }
    CHECK(keys.read(scheme + "/file") == "content\n");
  }
}

TEST_CASE_FIXTURE(Signers, "a grant that opens a connection stands for all its requests, and for no other") {
  const Proxy proxy{"shared.test", trusted};
  Peer client = proxy.send("GRA");
  client.send("NT " + sign("new", {"--allow", "own.test"}) + "\r\n" + get_request("own.test/") +
              get_request("own.test/", showing("junk")));
  CHECK(verdict_of(client.read_message()) == "200");
  CHECK(verdict_of(client.read_message()) == "200");
  CHECK(proxy.get("own.test") == "403 not_listed");
  const std::string forged = "GRANT " + sign("stranger", {"--allow", "own.test"}) + "\r\n";
  CHECK(verdict_of(proxy.send(forged + get_request("shared.test/")).read_head()) == "407 grant_invalid");
}

}  // namespace postern::test
