#include <csignal>

#include "tests/service/service.hpp"

namespace postern::test {
namespace {

// It goes on once the workspace "w" has a file of that name.
std::string until(const std::string& name) { return "until [ -e " + name + " ]; do sleep 0.02; done; "; }

std::string in_workspace(const std::string& text) { return script(text) + R"(, "workspace": "w")"; }

void create(Service& service, const std::string& name) {
  REQUIRE(service.call("PUT", "/v1/workspaces/w/files/" + name, "x").status == 200);
}

// The values of `key` on all pages of a list.
std::string all_of(Service& service, const std::string& list, const std::string& key,
                   const std::string& query = {}) {
  Strings found;
  for (std::string after; after != "absent";) {
    const std::string page = service.call("GET", "/v1/" + list + "?limit=2&after=" + after + query).body;
    for (const char* index : {"/0/", "/1/", "/2/"}) found.push_back(field(page, '/' + list + index + key));
    after = field(page, "/next");
  }
  std::erase(found, "absent");
  return join(found, " ");
}

}  // namespace

TEST_CASE("output is read while a run goes on, and followed again from where a connection was dropped") {
  Service service;
  const std::string id = service.detach(
      in_workspace("printf 'one\\303'; " + until("a") + "printf '\\274'; " + until("b") + "echo two >&2; exit 4"));
  Peer dropped = service.send("GET /v1/runs/" + id + "/output?follow=true", "\r\n");
  dropped.read_until(R"("data":"one","offset":3})");
  CHECK(service.output_of(id) == "one");
  dropped.close();
  create(service, "a");
  Peer again = service.send("GET /v1/runs/" + id + "/output?follow=true&from=3", "Connection: close\r\n\r\n");
  CHECK_FALSE(again.read_until(R"("data":"ü","offset":5})") == Has{"one"});
  create(service, "b");
  const std::string rest = again.read_rest();
  CHECK(rest == Has{R"({"event":"stderr","data":"two\n","offset":9})"});
  CHECK(rest == Has{R"("exitCode":4)"});
  CHECK(rest.ends_with("0\r\n\r\n<closed>"));
  CHECK(service.output_of(id) == "oneütwo\n");
  for (const char* query : {"?from=10", "?from=x", "?follow=yes", "?tail=1"})
    CHECK(service.call("GET", "/v1/runs/" + id + "/output" + query).status == 400);
  CHECK(service.call("GET", "/v1/runs/unknown/output").status == 404);
  CHECK(service.call("GET", "/v1/runs/" + id + "/attach").status == 400);

  service.supervisor().process().signal(SIGTERM);
  service.supervisor().finish();
  service.start_supervisor();
  CHECK(service.call("GET", "/v1/runs/" + id + "/output").body == Has{R"({"event":"gap"})"});
}

TEST_CASE(
    "a reader that takes nothing holds up neither the run nor another reader, and is told what it has missed") {
  Service service{{"--max-output", "1M"}};
  const std::string id = service.detach(in_workspace(until("a") + "yes | head -c 100000000; echo end"));
  Peer stalled = service.send("GET /v1/runs/" + id + "/output?follow=true", "Connection: close\r\n\r\n");
  stalled.read_until("started");
  create(service, "a");
  CHECK(service.with_curl("api '/v1/runs/" + id + "/output?follow=true' | tail -n 2").out ==
        Has{R"(end\n","offset":100000004})"});
  const std::string kept = service.output_of(id);
  CHECK(kept.size() > 1'000'000);
  CHECK(kept.size() < 1'200'000);
  const std::string late = stalled.read_rest();
  CHECK(late == Has{R"("event":"gap")"});
  CHECK(late == Has{R"("exitCode":0)"});
}

TEST_CASE("the output of a streamed run and of a service can be read too") {
  Service service;
  Peer caller = service.post(in_workspace("echo streamed; " + until("a")) + R"(, "stream": true, "id": "s")");
  caller.read_until("streamed");
  CHECK(service.output_of("s") == "streamed\n");
  service.call("POST", "/v1/services",
               R"({"id": "web", "argv": ["/sandbox/bin/python3", "-um", "http.server", "8000"], "port": 8000})");
  CHECK(service.call("GET", "/v1/services/web/output").body == Has{"Serving HTTP"});
  CHECK(service.output_of("web") == Has{"Serving HTTP"});
  CHECK(all_of(service, "services", "id") == "web");
  CHECK(all_of(service, "runs", "state") == "running");
}

TEST_CASE("runs, sessions and workspaces are listed in pages, and files are removed") {
  Service service;
  const std::string session = service.open_session(R"("workspace": "b")");
  for (const std::string name : {"c", "a"})
    service.run(script("mkdir -p d/e; ln -s /usr out; touch f") + R"(, "workspace": ")" + name + R"(", "id": ")" +
                name + '"');
  service.detach(script("sleep 1000") + R"(, "id": "b", "session": ")" + session + '"');
  CHECK(all_of(service, "runs", "runId") == "a b c");
  CHECK(all_of(service, "runs", "state") == "finished running finished");
  CHECK(all_of(service, "runs", "runId", "&session=" + session) == "b");
  CHECK(all_of(service, "workspaces", "inUse") == "false true false");
  Strings sessions{session, service.open_session(), service.open_session()};
  std::ranges::sort(sessions);
  service.call("DELETE", "/v1/sessions/" + service.open_session());
  CHECK(all_of(service, "sessions", "id") == join(sessions, " "));
  CHECK(service.call("GET", "/v1/runs?limit=1001").status == 400);

  const auto remove = [&](const std::string& path) {
    return service.call("DELETE", "/v1/workspaces/" + path).status;
  };
  CHECK(remove("a/files/out/bin") == 403);
  CHECK(remove("a/files/") == 400);
  CHECK(remove("none/files/f") == 404);
  for (const char* path : {"a/files/out", "a/files/d", "a/files/f"}) CHECK(remove(path) == 200);
  CHECK(remove("a/files/f") == 404);
  CHECK(field(service.call("GET", "/v1/workspaces/a/files/").body, "/entries") == "[]");
}

TEST_CASE("an error in JSON has its line and column") {
  Service service;
  CHECK(service.refusal("\r\n  \"id\": \"ü\" \"cwd\": 1\n") == Has{"at line 2, column 13"});
}

}  // namespace postern::test
