#include "selftest/smoke/worker.hpp"

#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <thread>

#include "allowlist/base64.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "selftest/probe/commands.hpp"
#include "selftest/smoke/worker_client.hpp"
#include "service/api/schema.hpp"

namespace postern::smoke {
namespace {

using namespace std::chrono_literals;

const std::string runs = "/v1/runs";

const char* runtime_of(const Hashes& hashes) {
  if (is_of_image(hashes)) return "observedRuntime";
  return hashes.contains("runsc") ? "runsc" : "bubblewrap";
}

std::vector<std::string> primitives_for(const Hashes& hashes) {
  if (is_of_image(hashes)) return {"image", "runsc", "seccomp", "cancel"};
  return {runtime_of(hashes), "namespaces", "cgroups", "seccomp", "quota",
          "landlock",         "proxy",      "cancel",  "browser"};
}

class WorkerChecks {
 public:
  WorkerChecks(const WorkerUnderTest& worker, const Hashes& hashes)
      : worker_(worker), hashes_(hashes), client_(worker.url, worker.token) {}

  std::string health() {
    const auto is_starting = [&] {
      const std::string reasons = shown_at(health_, "/noGoReasons");
      return reasons.find("first probes") != std::string::npos ||
             (worker_.is_own && reasons.find("supervisor_unavailable") != std::string::npos);
    };
    for (const Deadline deadline = Clock::now() + 10min;; std::this_thread::sleep_for(200ms)) {
      health_ = json::parse(client_.request("GET", "/health", {}, false).body);
      if (!is_starting() || Clock::now() > deadline) break;
    }
    const std::string problem = schema_problem(openapi_document(), "/components/schemas/Health", health_);
    require(problem.empty(), problem);
    // Our own worker is tried so that the gate can open, so only its host must be GO.
    const std::string reasons =
        shown_at(health_, worker_.is_own ? "/checks/hostPrimitives/reasons" : "/noGoReasons");
    if (reasons == "[]" && profile() == Profile::production) return worker_.is_own ? "the host is GO" : "GO";
    if (worker_.accepts_no_go) throw Skip("NO_GO, accepted by ALLOW_NO_GO=1: " + reasons);
    throw Error("NO_GO: " + reasons + "; ALLOW_NO_GO=1 goes on all the same");
  }

  Profile profile() const {
    return shown_at(health_, "/profile") == "production" ? Profile::production : Profile::dev_allows_degraded;
  }

  std::string primitive(const std::string& name) const {
    const std::string path = "/checks/hostPrimitives/primitives/" + name;
    std::string detail = shown_at(health_, path + "/detail");
    if (shown_at(health_, path + "/status") == "GO") return detail;
    if (worker_.accepts_no_go) throw Skip("NO_GO: " + detail);
    throw Error(detail);
  }

  std::string token() const {
    const json::object request{{"capability", "exec_argv"}, {"argv", {"/sandbox/bin/true"}}};
    require(client_.request("POST", runs, json::serialize(request), false).status == 401,
            "a request without the token was not refused");
    WorkerClient{worker_.url, worker_.token + 'x'}.expect(401, "POST", runs, request);
    client_.expect(200, "POST", runs, request);
    return "401 without it and with another, 200 with it";
  }

  std::string exec_argv() {
    result_ = run({{"capability", "exec_argv"}, {"argv", {"/sandbox/bin/true"}}});
    require_at(result_, "/exitCode", "0");
    for (const char* program : {"/bin/true", "/sandbox/bin/../../bin/true"})
      client_.expect(403, "POST", runs, {{"capability", "exec_argv"}, {"argv", {program}}});
    return "/sandbox/bin/true runs, and no other spelling of it";
  }

  std::string artifacts() const {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
    require_at(run({{"capability", "artifact_write"},
                    {"workspace", workspace_},
                    {"path", "a/b"},
                    {"content", to_base64(bytes)},
                    {"encoding", "base64"}}),
               "/exitCode", "0");
    require_at(run({{"capability", "artifact_read"}, {"workspace", workspace_}, {"path", "a/b"}}), "/content",
               to_base64(bytes));
    require(client_.request("GET", files_ + "a/b").body == bytes, "the file route gave other bytes");
    client_.expect(400, "POST", runs,
                   {{"capability", "artifact_read"}, {"workspace", workspace_}, {"path", "../../etc/passwd"}});
    return "every byte value comes back; \"..\" is refused";
  }

  std::string cancel() const {
    const json::object detached{{"detach", true}};
    const json::value pending = client_.expect(
        202, "POST", runs,
        is_of_image(hashes_) ? probing("spin 120000\n", detached)
                             : browsing({json::object{{"type", "wait"}, {"ms", 120'000}}}, detached));
    const std::string path = runs + '/' + shown_at(pending, "/runId");
    require_at(client_.expect(200, "GET", path), "/state", "running");
    require_at(client_.expect(200, "DELETE", path), "/outcome", "cancelled");
    return "a running job ends as cancelled";
  }

  std::string browser_allowed() const {
    if (worker_.page.empty()) throw Skip("SANDBOX_SMOKE_PAGE names no page that this worker's runs may load");
    const Target target = std::get<Target>(parse_target(worker_.page));
    const json::value result =
        run(browsing({navigate(worker_.page), json::object{{"type", "screenshot"}}},
                     {{"network", "proxy-only"}, {"allow", {target.text()}}, {"workspace", workspace_}}));
    require_at(result, "/actions/0/status", "200");
    require_at(result, "/evidence/network/allowed/0/host", target.host.text());
    require(client_.request("GET", files_ + "screenshot.png").body.starts_with("\x89PNG"),
            "there is no screenshot");
    return target.text() + " loads, and is photographed";
  }

  std::string browser_refused() const {
    const std::string host = "refused.invalid";
    const json::value result =
        run(browsing({navigate("data:text/html,<title>control</title>"), navigate("http://" + host)},
                     {{"network", "proxy-only"}}));
    require_at(result, "/actions/0/title", "control");
    require_at(result, "/error/code", "navigation_failed");
    require(shown_at(result, "/error/message").find(host) != std::string::npos, "the error does not name the host");
    require(shown_at(result, "/evidence/network/refused").find(host) != std::string::npos,
            "the proxy did not see the request");
    require(worker_.network == nullptr || worker_.network->arrivals("dns " + host) == 0, "the name was resolved");
    return "it is a failure that names the host";
  }

  // An image has no browser, so the probe asks the proxy.
  std::string probes_requests() const {
    if (worker_.page.empty())
      throw Skip("neither --listed nor SANDBOX_SMOKE_PAGE names a host that runs may reach");
    const std::string target = std::get<Target>(parse_target(worker_.page)).text();
    const json::value result =
        run(probing(fmt::format("ask 127.0.0.1:3128 {}\nask 127.0.0.1:3128 refused.invalid:443\n", target),
                    {{"network", "proxy-only"}, {"allow", {target}}}));
    require_at(result, "/stdout", "200\n403 not_listed\n");
    return target + " answers, and another host is refused";
  }

  std::string evidence() const {
    const std::string problem = schema_problem(result_schema(), "", result_);
    require(problem.empty() && !value_at(result_, "/evidence").is_null(), problem);
    require_at(result_, "/evidence/degraded", profile() == Profile::production ? "false" : "true");
    return "valid, and degraded just if the profile is dev";
  }

  std::string hostile_subset() const {
    std::vector<std::pair<std::string, std::string>> trials{
        {"append /workspace/file", "done"},
        {"append /dev/null", "done"},
        {"append /usr/file", "EROFS"},
        {"read /etc/shadow", is_of_image(hashes_) ? "ENOENT|EACCES" : "ENOENT"},
        {"chmod /workspace/file 4755", "EPERM"},
        {"symlink /etc/passwd /workspace/link", "done"},
        {"forge", "EPERM"}};
    // Addresses are dialled only where our own decoys hold them.
    for (const char* decoy : {testnet::origin, testnet::metadata}) {
      if (worker_.network != nullptr) trials.emplace_back(fmt::format("dial {}:80", decoy), no_route);
    }
    for (const auto& [name, refusal] : probe::forbidden_calls()) trials.emplace_back("call " + name, refusal);
    std::string orders;
    for (const auto& trial : trials) orders += trial.first + '\n';
    const json::object request = probing(orders, {{"workspace", workspace_}});
    const WorkerClient::Response response = client_.request("POST", runs, json::serialize(request));
    if (response.status == 403)
      throw Skip("the probe is not offered; link postern into the supervisor's --executables folder");
    const json::value result = json::parse(response.body);
    const std::string output = shown_at(result, "/stdout");
    std::string_view answers = output;
    for (const auto& [order, expected] : trials)
      require_answer(order, printable(take_until(answers, '\n')), expected,
                     shown_at(result, "/evidence/runtime") == "runsc");
    client_.expect(403, "GET", files_ + "link");
    return fmt::format("{} attempts end as they must, and a planted link leads nowhere", trials.size());
  }

  std::string binding() const {
    for (const auto& [name, hash] : hashes_) require_at(health_, "/checks/hostPrimitives/hashes/" + name, hash);
    for (const std::string name : {runtime_of(hashes_), "runtime", "seccompProgram", "seccompPolicy",
                                   is_of_image(hashes_) ? "workloadImage" : "capabilityShell"}) {
      require_at(result_, "/evidence/hashes/" + name, hashes_.at(name));
    }
    return fmt::format("health, a run's evidence and this program agree on {} hashes", hashes_.size());
  }

  std::string removal() const {
    client_.expect(200, "DELETE", "/v1/workspaces/" + workspace_);
    client_.expect(404, "GET", files_);
    return "it is gone";
  }

 private:
  json::value run(const json::object& request) const { return client_.expect(200, "POST", runs, request); }

  static json::object navigate(const std::string& url) { return {{"type", "navigate"}, {"url", url}}; }

  static json::object browsing(std::vector<json::object> actions, json::object request) {
    for (json::object& action : actions) action["timeoutMs"] = 180'000;  // An emulated host is slow.
    request["capability"] = "browser_action";
    request["actions"] = json::array(actions.begin(), actions.end());
    return request;
  }

  const WorkerUnderTest& worker_;
  const Hashes& hashes_;
  WorkerClient client_;
  std::string workspace_ = "smoke-" + random_id();
  std::string files_ = "/v1/workspaces/" + workspace_ + "/files/";
  json::value health_;
  json::value result_;
};

}  // namespace

Profile check_worker(const WorkerUnderTest& worker, const Hashes& hashes, const Report& report) {
  WorkerChecks checks{worker, hashes};
  check(report, "W0", "health says GO", [&] { return checks.health(); });
  for (const std::string& name : primitives_for(hashes)) {
    check(report, "W0-" + name, "the supervisor's probe works", [&] { return checks.primitive(name); });
  }
  check(report, "W1", "the token is required", [&] { return checks.token(); });
  check(report, "W2", "exec_argv starts only what is offered", [&] { return checks.exec_argv(); });
  check(report, "W3", "an artifact is written and read", [&] { return checks.artifacts(); });
  check(report, "W4", "a run is cancelled", [&] { return checks.cancel(); });
  if (is_of_image(hashes)) {
    check(report, "W5", "a run reaches an allowed host and no other", [&] { return checks.probes_requests(); });
  } else {
    check(report, "W5", "the browser loads an allowed page through the proxy",
          [&] { return checks.browser_allowed(); });
    check(report, "W6", "the browser is refused any other", [&] { return checks.browser_refused(); });
  }
  check(report, "W7", "evidence fits its schema", [&] { return checks.evidence(); });
  check(report, "W8", "hostile code is held", [&] { return checks.hostile_subset(); });
  check(report, "W9", "the programs in use are these", [&] { return checks.binding(); });
  check(report, "W10", "a workspace is deleted", [&] { return checks.removal(); });
  check_sessions(worker, report);
  return checks.profile();
}

}  // namespace postern::smoke
