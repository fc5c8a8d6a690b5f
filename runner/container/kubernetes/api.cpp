#include "runner/container/kubernetes/api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "net/sockets/connect.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;
namespace json = boost::json;

// Up to half again as long, so that many launchers do not come back together.
std::chrono::milliseconds pause_before(int next_try) {
  const std::chrono::milliseconds base{125 << next_try};
  return base + base * parse_number<int>(random_id().substr(0, 2), 16).value_or(0) / 512;
}

// Each WebSocket message of an exec begins with the number of a stream. Beside these two there are standard error
// and the exec's status.
constexpr char exec_input = 0;
constexpr char exec_output = 1;

void take_exec_output(std::string& message, std::string& errors) {
  const bool is_output = message.front() == exec_output;
  message.erase(0, 1);
  if (is_output) return;
  if (message.find(R"("status":"Success")") == std::string::npos) errors += message;
  message.clear();
}

// The complete lines of a watch. False if it has ended in an error, such as 410 for a version that is too old.
bool take_events(std::string& lines, const std::function<void(const json::value&)>& take) {
  for (size_t end = 0; (end = lines.find('\n')) != std::string::npos; lines.erase(0, end + 1)) {
    boost::system::error_code malformed;
    const json::value event = json::parse(lines.substr(0, end), malformed, {}, {.max_depth = 128});
    const std::string type = malformed ? "ERROR" : text_at(event, "/type");
    if (type == "ERROR") return false;
    if (type != "BOOKMARK") take(value_at(event, type == "DELETED" ? "/nothing" : "/object"));
  }
  return true;
}

}  // namespace

const json::value& container_status(const json::value& pod, std::string_view name) {
  for (const json::value& status : list_at(pod, "/status/containerStatuses")) {
    if (text_at(status, "/name") == name) return status;
  }
  return value_at(pod, "/nothing");
}

ClusterApi::ClusterApi(std::string kubeconfig, std::string space)
    : kubeconfig_(std::move(kubeconfig)),
      pods_("/api/v1/namespaces/" + percent_encoded(space) + "/pods"),
      leases_("/apis/coordination.k8s.io/v1/namespaces/" + percent_encoded(space) + "/leases") {
  refusing_as(ErrorCode::runtime_unavailable, [&] { access(true); });
}

ClusterAccess ClusterApi::access(bool must_be_fresh) {
  const std::lock_guard lock{mutex_};
  if (must_be_fresh || Clock::now() >= stale_at_) {
    access_ = find_cluster(kubeconfig_);
    stale_at_ = Clock::now() + credentials_time;
  }
  return access_;
}

HttpCall ClusterApi::send_once(HttpRequest request, bool with_fresh_credentials) {
  const ClusterAccess cluster = access(with_fresh_credentials);
  request.target.insert(0, cluster.path_prefix);
  if (!cluster.token.empty()) request.fields += "Authorization: Bearer " + cluster.token + "\r\n";
  Fd socket = connect_to_host(cluster.host, cluster.port, Clock::now() + 15s);
  const bool is_v6 = cluster.host.find(':') != std::string::npos;
  return {std::move(socket), cluster.tls,
          fmt::format("{}:{}", is_v6 ? '[' + cluster.host + ']' : cluster.host, cluster.port), request};
}

HttpCall ClusterApi::send(const HttpRequest& request, const std::set<std::string>& tolerated_reasons,
                          json::value* body) {
  int last_status = 0;
  for (int tries = 1, breaks = 0;; ++tries) {
    std::chrono::milliseconds pause = pause_before(tries);
    try {
      HttpCall call = send_once(request, last_status == 401);
      if (call.status() < 300 && body != nullptr) *body = read_json(call);
      if (call.status() < 300) return call;
      const json::value answer = read_json(call);
      const std::string reason = text_at(answer, "/reason");
      if (tolerated_reasons.contains(reason)) return call;
      const int status = call.status();
      const bool may_pass =
          status == 429 || status >= 500 || reason == "Conflict" || (status == 401 && last_status != 401);
      if (!may_pass || tries == max_tries)
        throw Error(fmt::format("the API server says {}: {}", status,
                                printable(text_at(answer, answer.is_string() ? "" : "/message"), 1000)));
      last_status = status;
      if (const auto seconds = parse_number<uint16_t>(call.head().find("retry-after").value_or("")))
        pause = std::min(std::chrono::seconds{*seconds}, longest_pause);
    } catch (const SystemError&) {
      if (++breaks == 4 || tries == max_tries) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

json::value ClusterApi::service(const std::string& space, const std::string& name) {
  json::value service;
  send({"GET", "/api/v1/namespaces/" + percent_encoded(space) + "/services/" + name}, {"NotFound"}, &service);
  return service;
}

json::value ClusterApi::list_pods(const std::string& query) {
  json::value list;
  send({"GET", pods_ + '?' + query}, {}, &list);
  return list;
}

json::value ClusterApi::call_leases(HttpRequest request) {
  request.target.insert(0, leases_);
  json::value answer;
  send(request, {"NotFound", "Conflict", "Forbidden"}, &answer);
  return answer;
}

// The name is random, so a Pod that has it already comes from a try whose answer was lost.
void ClusterApi::create_pod(const json::value& pod) {
  send({"POST", pods_ + "?fieldValidation=Strict", json::serialize(pod)}, {"AlreadyExists"});
}

bool ClusterApi::watch_pod(const std::string& name, Deadline deadline, const std::function<void()>& meanwhile,
                           const std::function<bool(const json::value&)>& is_done) {
  const std::string query = "fieldSelector=metadata.name%3D" + name;
  for (int round = 1; Clock::now() < deadline; ++round) {
    const json::value list = list_pods(query);
    bool done = is_done(value_at(list, "/items/0"));
    if (done) return true;
    HttpCall watch = send({"GET", fmt::format("{}?{}&watch=1&timeoutSeconds=60&resourceVersion={}", pods_, query,
                                              percent_encoded(text_at(list, "/metadata/resourceVersion")))},
                          {"Expired"});
    // A connection can die without a word, so we keep the server's time limit too.
    const Deadline renew_at = std::min(deadline, Clock::now() + HttpCall::usual_timeout);
    std::string lines;
    while (Clock::now() < renew_at && watch.read(lines, std::min(renew_at, Clock::now() + 200ms))) {
      const bool is_valid = take_events(lines, [&](const json::value& pod) { done = done || is_done(pod); });
      if (done) return true;
      meanwhile();
      if (!is_valid) break;
    }
    std::this_thread::sleep_until(std::min(deadline, Clock::now() + pause_before(std::min(round, 4))));
  }
  return false;
}

Attachment ClusterApi::exec(const std::string& pod, const std::string& container,
                            const std::vector<std::string>& command) {
  std::string target =
      fmt::format("{}/{}/exec?stdin=true&stdout=true&stderr=true&container={}", pods_, pod, container);
  for (const std::string& word : command) target += "&command=" + percent_encoded(word);
  HttpCall call = send({.method = "GET",
                        .target = target,
                        .fields = "Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n",
                        .opens_websocket = true});
  if (call.status() != 101) throw Error("the API server, or something in front of it, does not pass WebSockets");
  return attach_to(std::move(call), take_exec_output, [](std::string& input) { input.insert(0, 1, exec_input); });
}

ExitCause ClusterApi::exit_cause_of(const std::string& name) {
  json::value end;
  watch_pod(
      name, Clock::now() + 30s, [] {},
      [&](const json::value& pod) {
        end = value_at(container_status(pod, "workload"), "/state/terminated");
        return pod.is_null() || !end.is_null();
      });
  if (text_at(end, "/reason") == "OOMKilled") return ExitCause::out_of_memory;
  return number_at(end, "/exitCode") == 128 + SIGKILL ? ExitCause::killed : ExitCause::unknown;
}

// Never by force: a network plugin may drop the rules of a Pod that is gone from the API while it still runs.
void ClusterApi::remove(const std::string& name, bool may_be_running) {
  send({"DELETE", pods_ + '/' + name + "?gracePeriodSeconds=1"}, {"NotFound"});
  const auto has_stopped = [](const json::value& pod) {
    return pod.is_null() || value_at(container_status(pod, "workload"), "/state/terminated").is_object();
  };
  if (may_be_running && !watch_pod(
                            name, Clock::now() + 1min, [] {}, has_stopped))
    throw Error("it is marked for deletion, but its node has not stopped it");
}

}  // namespace postern
