#include "tests/service/service.hpp"

namespace postern::test {

TEST_CASE("a real job works with curl alone") {
  Service service;
  const Ran published =
      shell(R"(mkdir -p index/double job/double-1.dist-info; cd job; echo 'def double(x): return 2 * x' >double.py
    printf 'Metadata-Version: 2.1\nName: double\nVersion: 1\n' >double-1.dist-info/METADATA; touch double-1.dist-info/RECORD
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >double-1.dist-info/WHEEL
    python3 -m zipfile -c ../index/double/double-1-py3-none-any.whl *
    echo '<!DOCTYPE html><a href="double-1-py3-none-any.whl">double</a>' >../index/double/index.html)",
            network().folder() + "/files");
  REQUIRE(published.status == 0);
  service.folder().write("repository/test_it.py",
                         "import unittest, double\nclass It(unittest.TestCase):\n  def test(self): "
                         "self.assertEqual(double.double(2), 4)\n");
  service.folder().write(
      "request",
      "{" +
          script("python3 -m pip -q install --target . -i https://example.test/index double && python3 -m unittest "
                 "2>report.txt") +
          R"(, "workspace": "job", "cwd": "source", "network": "proxy-only", "allow": ["example.test:443"]})");
  const Ran ran = service.with_curl(R"(
    git -C repository init -q; tar -C repository -cz . | api '/v1/workspaces/job/files/source?format=tar' -T - >/dev/null
    api /v1/runs -d @request | grep -o '"exitCode":[0-9]*'
    api /v1/workspaces/job/files/source/report.txt | tail -1
    api '/v1/workspaces/job/files/source?format=tar' | tar -t | grep -c -e report.txt -e .git/HEAD
    api /v1/workspaces/job -X DELETE >/dev/null)");
  CHECK_MESSAGE(ran.out == "\"exitCode\":0\nOK\n2\n", ran.err);
  CHECK(shell("find state -name report.txt", service.folder().path()).out == "");
}

TEST_CASE("files pass byte for byte, and folders are listed") {
  Service service;
  const Ran ran = service.with_curl(R"(head -c 40000000 /dev/urandom >big
    api '/v1/workspaces/w/files/a%20b/%C3%BC+' -T big >/dev/null; api '/v1/workspaces/w/files/a%20b/%C3%BC+' | cmp - big)");
  CHECK_MESSAGE(ran.status == 0, ran.err);
  CHECK(service.call("GET", "/v1/workspaces/w/files/a%20b").body ==
        "{\"entries\":[{\"name\":\"ü+\",\"type\":\"file\",\"size\":40000000}]}\n");
  CHECK(field(service.run(R"("capability": "artifact_read", "workspace": "w", "path": "a b/ü+")"), "/error/code") ==
        "too_large");
  CHECK(service.call("PUT", "/v1/workspaces/w/files/empty").status == 200);
  CHECK(service.call("GET", "/v1/workspaces/w/files/empty").body == "");
  CHECK(service.call("GET", "/v1/workspaces/w/files/none").status == 404);
  CHECK(service.call("PUT", "/v1/workspaces/w/files/empty/x").status == 409);
  CHECK(service.call("PUT", "/v1/workspaces/w/files/a%20b").status == 409);
  service.run(R"("capability": "artifact_write", "workspace": "w", "path": "/workspace/text", "content": "ü\n")");
  CHECK(field(service.run(R"("capability": "artifact_read", "workspace": "w", "path": "text")"), "/content") ==
        "ü\n");
}

TEST_CASE("an upload that is cut off or broken leaves the workspace as it was") {
  Service service;
  const auto listing = [&] { return join(list_folder(service.folder() / "state/workspaces/w/workspace"), " "); };
  service.call("PUT", "/v1/workspaces/w/files/file", "old");
  Peer upload = service.send("PUT /v1/workspaces/w/files/file", "Content-Length: 100\r\n\r\nnew");
  REQUIRE(eventually([&] { return listing() != "file"; }));
  CHECK(service.call("GET", "/v1/workspaces/w/files/file").body == "old");
  CHECK(service.call("DELETE", "/v1/workspaces/w").status == 409);
  upload.close();
  CHECK(eventually([&] { return listing() == "file"; }));

  REQUIRE(shell("echo new >file; head -c 99999 /dev/zero >more; tar c file more | head -c 20000 >cut.tar; tar cPf "
                "up.tar --transform 's,^,../,' file",
                service.folder().path())
              .status == 0);
  for (const char* archive : {"cut.tar", "up.tar"})
    CHECK(service.call("PUT", "/v1/workspaces/w/files/?format=tar", service.folder().read(archive)).status == 400);
  CHECK(listing() == "file");
  CHECK(service.call("GET", "/v1/workspaces/w/files/file").body == "old");
}

TEST_CASE("a failed request makes no workspace, and no run can lock one") {
  Service service;
  CHECK(service.call("PUT", "/v1/workspaces/w/files?format=tar", std::string(2000, 'x')).status == 400);
  CHECK(service.refusal(R"("capability": "artifact_read", "workspace": "w", "path": "a")") == Has{"404 "});
  CHECK(service.call("DELETE", "/v1/workspaces/w").status == 404);
  service.run(script("echo kept >report; chmod 0 /workspace") + R"(, "workspace": "w")");
  CHECK(service.call("GET", "/v1/workspaces/w/files/report").body == "kept\n");
}

TEST_CASE("what a run plants leads nowhere") {
  Service service;
  const std::string canary = service.folder().write("canary", "canary");
  service.run(script("echo inside >real; ln -s real near; ln -s " + canary +
                     " far; ln -s /etc etc; ln -s /tmp tmp; mkfifo pipe") +
              R"(, "workspace": "w")");
  const std::string files = "/v1/workspaces/w/files/";
  CHECK(service.call("GET", files + "near").body == "inside\n");
  CHECK(service.call("GET", files + "far").status == 404);
  CHECK(service.call("GET", files + "etc/passwd").status == 403);
  CHECK(service.call("GET", files + "pipe").status == 400);
  CHECK(service.call("GET", files + "%2e%2e/%2e%2e/canary").status == 400);
  CHECK(service.call("PUT", files + "tmp/x", "x").status == 403);
  CHECK(service.call("PUT", files + "far", "x").status == 200);
  CHECK(service.folder().read("canary") == "canary");
  CHECK(service.call("DELETE", "/v1/workspaces/w").status == 200);
  CHECK(exists(canary));
}

}  // namespace postern::test
