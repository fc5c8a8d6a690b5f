#include <netinet/in.h>
#include <netinet/tcp.h>

#include <thread>

#include "tests/support/wire.hpp"

namespace postern::test {
namespace {

struct Scene {
  Proxy proxy{"scripted.test\nexample.test"};
  Origin origin;
};

const std::string post = "POST http://scripted.test/ HTTP/1.1\r\nHost: scripted.test\r\n";

}  // namespace

TEST_CASE_FIXTURE(
    Scene, "paths and end-to-end fields pass unchanged, hop-by-hop fields never, and Host follows the target") {
  const std::string ticket(32768, 't');
  Peer client = proxy.send(
      "GET http://scripted.test/a/../%2e%2F?q=a+b%20 HTTP/1.1\r\nHost: other.test\r\nx-MiXed: 1\r\nCookie: "
      "a\r\nCookie: b\r\n"
      "Authorization: " +
      ticket +
      "\r\nConnection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nProxy-Connection: keep-alive\r\n"
      "Proxy-Authorization: Basic c2VjcmV0\r\n\r\n");
  Peer server = origin.accept();
  const std::string head = server.read_head();
  CHECK(head.starts_with("GET /a/../%2e%2F?q=a+b%20 HTTP/1.1\r\n"));
  for (const std::string& kept : {"Host: scripted.test\r\n"s, "x-MiXed: 1\r\nCookie: a\r\nCookie: b\r\n"s, ticket})
    CHECK(head == Has{kept});
  for (const char* dropped : {"other.test", "X-Hop", "Keep-Alive", "Proxy-"}) CHECK(head != Has{dropped});

  server.send(
      "HTTP/1.1 404 Gone Fishing\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nConnection: X-Hop\r\nX-Hop: "
      "1\r\nContent-Length: 2\r\n\r\nno");
  const std::string response = client.read_message();
  CHECK(response.starts_with("HTTP/1.1 404 Gone Fishing\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n"));
  CHECK(response != Has{"X-Hop"});
  const std::string record = proxy.record_with("scripted.test");
  for (const char* secret : {"q=a", "c2VjcmV0", "ttt"}) CHECK(record != Has{secret});
}

TEST_CASE_FIXTURE(Scene, "a request that two programs could read in two ways is refused") {
  for (const std::string rest :
       {"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "Transfer-Encoding: gzip\r\nContent-Length: 1\r\n\r\na",
        "Transfer-Encoding: chunked, chunked\r\n\r\n", "Content-Length: +1\r\n\r\na", "Content-Length : 1\r\n\r\na",
        "X: a\nContent-Length: 1\r\n\r\na", "X: a\r\n Content-Length: 1\r\n\r\na", "X: a\rb\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\nzz\r\n"}) {
    const std::string answer = proxy.send(post + rest).read_rest();
    CHECK_MESSAGE(verdict_of(answer) == "400 bad_request", printable(rest));
  }
  CHECK(verdict_of(proxy.send("GET https://scripted.test:80/ HTTP/1.1\r\nHost: x\r\n\r\n").read_head()) ==
        "400 bad_target");
  CHECK(verdict_of(proxy.send("GET / HTTP/1.1\r\nHost: scripted.test\r\n\r\n").read_head()) == "400 bad_target");
  CHECK(verdict_of(proxy.send(post + "X: " + std::string(65536, 'x') + "\r\n\r\n").read_head()) ==
        "431 head_too_large");
  CHECK_FALSE(origin.has_caller());
  const Peer client = proxy.send(post + "Content-Length: 1\r\n\r\na");
  CHECK(origin.accept().read_message().ends_with("\r\n\r\na"));
}

TEST_CASE_FIXTURE(Scene, "pipelined requests are answered in order, each judged on its own") {
  Peer client = proxy.send(get_request("example.test/") +
                           "POST http://other.test/ HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\nGET" +
                           get_request("example.test/none"));
  CHECK(verdict_of(client.read_message()) == "200");
  const std::string refusal = client.read_message();
  CHECK(verdict_of(refusal) == "403 not_listed");
  CHECK(refusal == Has{"--allow other.test"});
  CHECK(verdict_of(client.read_message()) == "404");
}

TEST_CASE_FIXTURE(Scene, "a client that expects 100 hears the origin before it sends its body") {
  Peer client = proxy.send(post + "Expect: 100-continue\r\nContent-Length: 4\r\n\r\n");
  Peer server = origin.accept();
  CHECK(server.read_head() == Has{"Expect: 100-continue"});
  SUBCASE("go on") {
    server.send("HTTP/1.1 100 Continue\r\n\r\n");
    CHECK(verdict_of(client.read_head()) == "100");
    client.send("body");
    CHECK(server.read(4) == "body");
    server.send(ok_response);
    CHECK(verdict_of(client.read_message()) == "200");
  }
  SUBCASE("refused at once") {
    server.send("HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n");
    CHECK(verdict_of(client.read_rest()) == "401");
  }
}

TEST_CASE_FIXTURE(Scene, "bodies stream both ways, piece by piece") {
  Peer client = proxy.send(post + "Transfer-Encoding: chunked\r\n\r\n2\r\nup\r\n");
  Peer server = origin.accept();
  server.read_until("up\r\n");
  server.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
  CHECK(verdict_of(client.read_head()) == "200");
  server.send("5\r\nevent\r\n");
  CHECK(client.read_until("event\r\n") == "5\r\nevent\r\n");
  client.send("0\r\n\r\n");
  CHECK(server.read(5) == "0\r\n\r\n");
  server.send("0\r\n\r\n");
  CHECK(client.read(5) == "0\r\n\r\n");
}

TEST_CASE_FIXTURE(Scene, "a large upload arrives whole") {
  const std::string body(size_t{32} << 20, 'u');
  Peer client = proxy.send(post + "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n");
  const std::jthread writer{[&] { client.send(body); }};
  CHECK(origin.accept().read_message().ends_with(body));
}

TEST_CASE_FIXTURE(Scene, "responses without a body leave the connection usable") {
  Peer client = proxy.send("HEAD http://scripted.test/ HTTP/1.1\r\nHost: x\r\n\r\n");
  Peer server = origin.accept();
  for (const std::string response :
       {"200 OK\r\nContent-Length: 99", "304 Same\r\nContent-Length: 99", "204 Nothing"}) {
    server.read_head();
    server.send("HTTP/1.1 " + response + "\r\n\r\n");
    CHECK(client.read_head() == Has{response.substr(response.rfind('\n') + 1)});
    client.send(get_request("scripted.test/"));
  }
}

TEST_CASE_FIXTURE(Scene, "a response that is cut off never looks complete") {
  const auto seen = [&](const std::string& version, const std::string& response) {
    Peer client = proxy.send("GET http://scripted.test/ HTTP/" + version + "\r\nHost: x\r\n\r\n");
    Peer server = origin.accept();
    server.read_head();
    server.send("HTTP/1.1 200 OK\r\n" + response);
    client.read_until("part");
    server.reset();
    return client.read_rest();
  };
  CHECK(seen("1.1", "Content-Length: 9\r\n\r\npart") == "<closed>");
  CHECK(seen("1.1", "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n") == "\r\n<closed>");
  CHECK(seen("1.1", "\r\npart") == "\r\n<closed>");
  CHECK(seen("1.0", "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n") == "<reset>");
}

TEST_CASE_FIXTURE(Scene, "a malformed or missing response is a 502") {
  for (const std::string response :
       {"", "SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"}) {
    Peer client = proxy.send(get_request("scripted.test/"));
    Peer server = origin.accept();
    server.read_head();
    server.send(response);
    server.close();
    CHECK(verdict_of(client.read_head()) == (response.empty() ? "502 upstream_closed" : "502 bad_response"));
  }
}

TEST_CASE_FIXTURE(Scene, "a WebSocket becomes a raw relay after 101") {
  Peer client = proxy.send(get_request("scripted.test/", "Connection: Upgrade\r\nUpgrade: websocket\r\n"));
  Peer server = origin.accept();
  CHECK(server.read_head() == Has{"Upgrade: websocket"});
  server.send("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst");
  CHECK(client.read_head() == Has{"Upgrade: websocket"});
  CHECK(client.read(5) == "first");
  check_joined(client, server);
}

TEST_CASE_FIXTURE(Scene, "the pool serves only the client that filled it, and survives a close") {
  const auto exchange = [](Peer& client, Peer& server) {
    server.read_head();
    server.send(ok_response);
    CHECK(verdict_of(client.read_message()) == "200");
  };
  Peer first = proxy.send(get_request("scripted.test/"));
  Peer server = origin.accept();
  exchange(first, server);

  Peer stranger = proxy.connect("127.0.0.2");
  stranger.send(get_request("scripted.test/"));
  Peer strangers_server = origin.accept();
  exchange(stranger, strangers_server);

  Peer second = proxy.send(get_request("scripted.test/"));
  exchange(second, server);

  second.send(get_request("scripted.test/"));
  server.read_head();
  server.close();
  Peer fresh = origin.accept();
  exchange(second, fresh);
}

TEST_CASE_FIXTURE(Scene, "what an origin sends on an idle connection is never taken for the next response") {
  Peer client = proxy.send(get_request("scripted.test/"));
  Peer server = origin.accept();
  const int on = 1;  // What it sends must have arrived before the next request does.
  REQUIRE(::setsockopt(server.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
  for (int round = 0; round < 2; ++round) {
    server.read_head();
    server.send(ok_response);
    REQUIRE(verdict_of(client.read_message()) == "200");
    if (round == 1) server.send("HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n");
    client.send(get_request("scripted.test/"));
  }
  Peer fresh = origin.accept();
  fresh.read_head();
  fresh.send(ok_response);
  CHECK(verdict_of(client.read_message()) == "200");
}

TEST_CASE_FIXTURE(Scene, "a client that leaves a silent stream frees its place, and one that waits keeps it") {
  Peer waiting = proxy.send(get_request("scripted.test/"));
  const Peer waiting_end = origin.accept();
  Peer leaving = proxy.send(get_request("scripted.test/"));
  Peer leaving_end = origin.accept();
  leaving_end.read_head();
  leaving.close();
  CHECK(leaving_end.read_rest() == "<closed>");
  waiting_end.send("HTTP/1.1 200 OK\r\nSpaced : out\r\nContent-Length: 0\r\n\r\n");
  CHECK(waiting.read_head() == Has{"\r\nSpaced: out\r\n"});
}

}  // namespace postern::test
