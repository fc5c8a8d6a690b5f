#include "tests/service/service.hpp"

namespace postern::test {
namespace {

std::string browsing(const std::string& actions) {
  return R"("capability": "browser_action", "workspace": "w", "network": "proxy-only", "allow": ["example.test"], "actions": [)" +
         actions + ']';
}

const std::string open_page = R"({"type": "navigate", "url": "http://example.test/page.html"}, )";
const std::string open_odd_page = R"({"type": "navigate", "url": "http://example.test/odd.html"}, )";

void publish_page() {
  const Ran ran = shell(R"html(echo '<title>Page</title><h1 id=out>Hello</h1><form action=/><input name=q></form>
    <button onclick="setTimeout(() => out.outerHTML = `<h1 id=late>Got ${document.forms[0].q.value}</h1>`, 100); alert(1)">Go</button>
    <a href=http://linked.test/>away</a><img src=http://169.254.169.254/>' >page.html
    echo '<a href=http://tab.test/ target=_blank>new</a><input value=x onkeydown="document.title += event.key + event.keyCode"><button disabled>no</button>
    <p onclick="window.open(`http://window.test/`)">open</p><i style="position: fixed; top: 200px">under</i>
    <div style="position: fixed; top: 190px; width: 100%; height: 50px"></div>' >odd.html
    echo '<script>location = "https://moved.test/"</script>' >moved.html)html",
                        network().folder() + "/files");
  REQUIRE(ran.status == 0);
}

}  // namespace

TEST_CASE("the browser carries out each kind of action") {
  publish_page();
  Service service;
  const std::string result =
      service.run(browsing(open_page + R"json({"type": "type", "selector": "input", "text": "ü"},
      {"type": "click", "selector": "button"}, {"type": "wait", "selector": "#late"}, {"type": "text", "selector": "h1"},
      {"type": "evaluate", "expression": "Promise.resolve({n: 6 * 7, half: '\\ud800'})"}, {"type": "screenshot", "path": "shots/a.png"},
      {"type": "type", "selector": "input", "text": "\n"}, {"type": "text"})json"));
  INFO(result);
  CHECK(field(result, "/exitCode") == "0");
  CHECK(field(result, "/actions/0/title") == "Page");
  CHECK(field(result, "/actions/4/text") == "Got ü");
  CHECK(field(result, "/actions/5/value/n") == "42");
  CHECK(field(result, "/actions/8/text") == Has{"hello from example.test"});
  CHECK(field(result, "/evidence/network/refused") ==
        Has{R"("host":"169.254.169.254","port":80,"reason":"ssrf_floor")"});
  CHECK(service.call("GET", "/v1/workspaces/w/files/shots/a.png").body.starts_with("\x89PNG"));
}

TEST_CASE("typing presses keys, and a cancelled browser still reports what it had done") {
  publish_page();
  Service service;
  const std::string actions = open_odd_page + R"({"type": "type", "selector": "input", "text": "ab"},
      {"type": "evaluate", "expression": "document.title + document.querySelector('input').value"}, {"type": "screenshot"}, {"type": "wait", "ms": 100000})";
  service.call("POST", "/v1/runs", '{' + browsing(actions) + R"(, "detach": true, "id": "slow"})");
  CHECK(eventually([&] { return service.call("GET", "/v1/workspaces/w/files/screenshot.png").status == 200; }));
  const std::string result = service.call("DELETE", "/v1/runs/slow").body;
  CHECK(field(result, "/outcome") == "cancelled");
  CHECK(field(result, "/actions/2/value") == "a65b66xab");
}

TEST_CASE("a page that may run no script can be read, and a download is called one") {
  const Origin origin;
  Service service;
  const std::string to = R"({"type": "navigate", "url": "http://scripted.test/"}, )";
  Peer caller = service.post(
      R"("capability": "browser_action", "network": "proxy-only", "allow": ["scripted.test"], "actions": [)" + to +
      R"({"type": "text"}, {"type": "evaluate", "expression": "1 / 0"}, {"type": "navigate", "url": "http://scripted.test/file"}])");
  while (caller.stays_quiet_for(10ms)) {
    if (!origin.has_caller()) continue;
    Peer server = origin.accept();
    const bool is_file = server.read_head() == Has{"/file"};
    server.send("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\nContent-Length: 5\r\n"s +
                (is_file ? "Content-Disposition: attachment" : "Content-Security-Policy: sandbox") +
                "\r\n\r\nplain");
  }
  const std::string answer = caller.read_message();
  const std::string result = answer.substr(answer.find("\r\n\r\n"));
  INFO(result);
  CHECK(field(result, "/actions/1/text") == "plain");
  CHECK(field(result, "/actions/2/value") == "Infinity");
  CHECK(result == Has{"it is a download"});
}

TEST_CASE("a refused or failed navigation is a failure that names the host, however it began") {
  publish_page();
  Service service;
  const auto to = [](const std::string& url) { return R"({"type": "navigate", "url": ")" + url + "\"}, "; };
  for (const auto& row : std::vector<std::pair<std::string, std::string>>{
           {to("http://other.test/"), "cannot load other.test: the proxy answered"},
           {to("https://other.test/"), "cannot load other.test: net::ERR_TUNNEL"},
           {to("http://localhost:8081/"), "cannot load localhost:8081: the proxy answered"},
           {to("http://example.test/none"), "cannot load example.test: the server answered 404"},
           {to("http://example.test/moved.html"), "cannot load moved.test"},
           {open_page + R"({"type": "click", "selector": "a"}, )", "cannot load linked.test"},
           {open_page + R"({"type": "click", "selector": "#none", "timeoutMs": 1500}, )", "no element matches"},
           {open_odd_page + R"({"type": "click", "selector": "a"}, )", "cannot load tab.test: the proxy"},
           {open_odd_page + R"({"type": "click", "selector": "p"}, )", "cannot load window.test: the proxy"},
           {open_odd_page + R"({"type": "click", "selector": "button", "timeoutMs": 1500}, )", "is disabled"},
           {open_odd_page + R"({"type": "click", "selector": "i", "timeoutMs": 1500}, )", "is covered"},
           {R"({"type": "evaluate", "expression": "nothing.here"}, )", "ReferenceError"}}) {
    const std::string result = service.run(browsing(row.first + R"({"type": "text"})"));
    CHECK(field(result, "/exitCode") == "1");
    CHECK(field(result, "/error/message") == Has{row.second});
    CHECK(field(result, "/actions") != Has{R"("text":)"});
  }
  CHECK(field(service.run(
                  browsing(R"({"type": "navigate", "url": "http://example.test/none", "allowErrorStatus": true})")),
              "/actions/0/status") == "404");
}

}  // namespace postern::test
