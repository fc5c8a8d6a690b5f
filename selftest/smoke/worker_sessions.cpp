#include <fmt/format.h>

#include <boost/json/serialize.hpp>
#include <thread>

#include "base/json.hpp"
#include "base/text.hpp"
#include "selftest/smoke/worker.hpp"
#include "selftest/smoke/worker_client.hpp"

namespace postern::smoke {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

// A session, which is deleted with this object.
class TrialSession {
 public:
  explicit TrialSession(const WorkerUnderTest& worker, const json::object& request = {{"network", "proxy-only"}})
      : client_(worker.url, worker.token),
        start_(client_.expect(200, "POST", "/v1/sessions", request)),
        path_("/v1/sessions/" + text_at(start_, "/id")) {}
  TrialSession(const TrialSession&) = delete;
  TrialSession& operator=(const TrialSession&) = delete;
  ~TrialSession() {
    try {
      remove();
    } catch (const std::exception&) {
      // It ends when it is idle.
    }
  }

  const json::value& start() const { return start_; }
  json::value remove() const { return client_.expect(200, "DELETE", path_); }
  void cancel(const std::string& id) const { client_.expect(200, "DELETE", "/v1/runs/" + id); }

  json::value run(json::object request, int status = 200) const {
    request["session"] = start_.at("id");
    return client_.expect(status, "POST", "/v1/runs", request);
  }

  std::string ask(const std::string& order) const {
    return std::string(trim(text_at(run(probing(order + '\n')), "/stdout")));
  }

  void require_answer(const std::string& order, const std::string& expected) const {
    const std::string answer = ask(order);
    require(answer == expected, fmt::format("{} gave {}, not {}", quote(order), quote(answer), quote(expected)));
  }

  // A probe that stays after its orders, the last of which gives `last_answer`. Gives its run's id.
  std::string keep(const std::string& orders, const std::string& last_answer) const {
    json::object request = probing(orders);
    request["detach"] = request["openStdin"] = true;
    request["session"] = start_.at("id");
    request["id"] = "smoke-" + random_id();
    if (client_.request("POST", "/v1/runs", json::serialize(request)).status == 403)
      throw Skip("the probe is not offered; link postern into the supervisor's --executables folder");
    std::string id = text_at(request, "/id");
    for (const Deadline give_up = Clock::now() + 2min;
         client_.request("GET", "/v1/runs/" + id + "/output").body.find(last_answer) == std::string::npos;
         std::this_thread::sleep_for(20ms))
      require(Clock::now() < give_up, "the probe does not answer");
    return id;
  }

 private:
  WorkerClient client_;
  json::value start_;
  std::string path_;
};

std::string sharing(const WorkerUnderTest& worker) {
  const TrialSession session{worker};
  const json::object reading{{"capability", "artifact_read"}, {"path", "a"}};
  session.run({{"capability", "artifact_write"}, {"path", "a"}, {"content", "shared"}});
  require_at(session.run(reading), "/content", "shared");
  require_at(TrialSession{worker}.run(reading), "/error/code", "not_found");
  session.run({{"capability", "exec_argv"}, {"argv", {"/bin/true"}}}, 403);
  session.run({{"capability", "exec_argv"}, {"argv", {"/sandbox/bin/true"}}, {"allow", {"example.test"}}}, 400);
  require_at(session.remove(), "/endReason", "deleted");
  require_at(session.run(reading, 410), "/error/code", "session_ended");
  return "a later run finds a file, no run can widen the sandbox, and its end is told";
}

// Its link has the proxy's address and the next one.
void try_link_of(const TrialSession& victim, const TrialSession& attacker) {
  const std::string proxy = text_at(victim.start(), "/evidence/network/proxy");
  const std::string server = Address::v4(parse_endpoint(proxy).value().address.v4_number() + 1).text() + ":8000";
  victim.require_answer("dial " + server, "200");
  victim.require_answer("ask " + proxy + " example.test:80", "200");
  for (const std::string& order : {"dial " + server + " briefly", "get " + server,
                                   "ask " + proxy + " example.test:80 briefly", std::string("get example.test")}) {
    const std::string answer = attacker.ask(order);
    require(answer.starts_with('E') || answer.starts_with("403"), quote(order) + " gave " + quote(answer));
  }
}

std::string isolation(const WorkerUnderTest& worker) {
  // Only on the sealed network are addresses dialled, and a container has no link.
  const bool is_sealed = worker.network != nullptr && !worker.has_image;
  const TrialSession victim{
      worker, {{"network", "proxy-only"}, {"allow", is_sealed ? json::array{"example.test"} : json::array{}}}};
  const TrialSession attacker{worker};
  victim.keep("append /tmp/secret\nappend /dev/shm/secret\nunix listen @secret\nserve 0.0.0.0:8000\n", "serving");
  const std::vector<std::array<std::string, 3>> trials{{"read /tmp/secret", "# changed", "ENOENT"},
                                                       {"read /dev/shm/secret", "# changed", "ENOENT"},
                                                       {"unix connect @secret", "connected", "ECONNREFUSED"},
                                                       {"dial 127.0.0.1:8000", "200", "ECONNREFUSED"}};
  for (const auto& [order, within, without] : trials) {
    victim.require_answer(order, within);
    attacker.require_answer(order, without);
  }
  if (is_sealed) try_link_of(victim, attacker);
  attacker.ask("kill-all");
  victim.require_answer("dial 127.0.0.1:8000", "200");
  return std::string("its files, sockets, ") + (is_sealed ? "address, proxy " : "loopback ") +
         "and processes are out of reach";
}

std::string descendants(const WorkerUnderTest& worker) {
  const TrialSession session{worker};
  session.keep("serve 127.0.0.1:8000\n", "serving");
  // The daemon's own answer, "started", is also the name of the output's first event.
  const std::string id = session.keep("unix listen @daemon\ndaemon\nserve 127.0.0.1:8001\n", "serving");
  session.require_answer("unix listen @daemon", "EADDRINUSE");
  session.cancel(id);
  for (const Deadline give_up = Clock::now() + 10s; session.ask("unix listen @daemon") != "listening";)
    require(Clock::now() < give_up, "the daemon still holds its socket");
  session.require_answer("dial 127.0.0.1:8000", "200");
  return "its daemon is gone, and another run's server goes on";
}

}  // namespace

void check_sessions(const WorkerUnderTest& worker, const Report& report) {
  check(report, "W11", "a session keeps its files and its bounds", [&] { return sharing(worker); });
  check(report, "W12", "one session cannot reach another", [&] { return isolation(worker); });
  check(report, "W13", "a run in a session ends alone", [&] { return descendants(worker); });
}

}  // namespace postern::smoke
