#include "runner/container/kubernetes/fence_check.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "deny/reason.hpp"
#include "runner/container/kubernetes/door_call.hpp"
#include "runner/spec/launcher.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds reach_time{2};  // Room for one lost SYN.

std::vector<std::string> names_of(const std::vector<door::Destination>& destinations) {
  std::vector<std::string> names;
  names.reserve(destinations.size());
  for (const door::Destination& each : destinations)
    names.push_back((each.is_dns ? "dns " : "tcp ") + each.endpoint.text());
  return names;
}

std::string try_proxy(ContainerChannel& line, const door::ProxyAccess& access, const std::string& target) {
  return ask_door<door::ProxyAnswer>(line, door::TryProxy{access, target}).text;
}

bool gives_reason(const std::string& answer, Reason reason) {
  return answer.find("details=\"" + std::string{describe(reason).token} + '"') != std::string::npos;
}

std::string first_line(const std::string& answer) {
  return answer.empty() ? "it closed the connection" : printable(answer.substr(0, answer.find('\r')));
}

// Empty if the proxy has taken the grant. It looks at that first, and then refuses port 0 without asking anyone.
std::string problem_with_proxy(ContainerChannel& line, const door::ProxyAccess& access) {
  const std::string answer = try_proxy(line, access, "door-probe.invalid:0");
  if (gives_reason(answer, Reason::bad_target)) return {};
  if (answer.starts_with("HTTP/1.1 407") || gives_reason(answer, Reason::bad_request)) {
    throw Error(
        "the proxy does not take the run's grant; it needs the public half of --signing-key as its --grant-key, a "
        "right clock, and to see the Pod's own address");
  }
  return "the Pod cannot use the proxy at " + access.proxy.text() + ": " + first_line(answer);
}

std::vector<door::Destination> reach(ContainerChannel& line, const door::TryToReach& request) {
  return ask_door<door::Reached>(line, request).destinations;
}

}  // namespace

std::string problem_with_lookup(const std::string& answer) {
  // c-ares has words of its own for a server that refuses the connection.
  if (gives_reason(answer, Reason::dns_timeout) || answer.find("Could not contact DNS") != std::string::npos) {
    throw Error(
        "the proxy cannot resolve names, since its DNS server does not answer; its NetworkPolicy must let it reach "
        "port 53 of the resolver that the cluster gives its Pods");
  }
  // "No such name" and SERVFAIL both show that the network policy lets the proxy reach its resolver. The other
  // reasons follow where a resolver has an address for every name.
  for (const Reason reason : {Reason::dns_error, Reason::ssrf_floor, Reason::private_address,
                              Reason::connection_failed, Reason::connection_timeout}) {
    if (gives_reason(answer, reason)) return {};
  }
  if (answer.starts_with("HTTP/1.1 200")) return {};
  return "the proxy has not shown that it can resolve names: " + first_line(answer);
}

std::vector<std::string> check_fence(ContainerChannel& line, const ClusterEndpoints& endpoints,
                                     const std::string& token, const RunSpec& spec) {
  std::vector<door::Destination> tried{{endpoints.canary}};
  for (const Address& server : endpoints.dns) {
    for (const bool is_dns : {true, false}) tried.push_back({{server, 53}, is_dns});
  }
  if (token.empty() && endpoints.proxy) tried.push_back({*endpoints.proxy});

  // The proxy first: a Pod whose network is not up yet reaches nothing either.
  const auto find_problem = [&]() -> std::string {
    if (std::string problem = token.empty() ? "" : problem_with_proxy(line, {endpoints.proxy.value(), token});
        !problem.empty())
      return problem;
    const std::vector<std::string> reached = names_of(reach(line, {tried, reach_time}));
    if (reached.empty())
      return token.empty() ? ""
                           : problem_with_lookup(try_proxy(line, {endpoints.proxy.value(), token}, resolver_probe));
    return "the Pod reaches " + join(reached, ", ") +
           ", so NetworkPolicy is not enforced on it; the cluster needs a network "
           "plugin that does, and the policies of conf/kubernetes/base";
  };
  for (const Deadline give_up = Clock::now() + policy_time;;
       std::this_thread::sleep_for(std::chrono::milliseconds{500})) {
    const std::string problem = find_problem();
    if (problem.empty()) break;
    if (Clock::now() >= give_up) throw Error(problem);
    throw_if_cancelled(spec);
  }
  return names_of(tried);
}

bool is_still_fenced(ContainerChannel& line, const ClusterEndpoints& endpoints) {
  try {
    return reach(line, {{{endpoints.canary}}, std::chrono::milliseconds{50}}).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace postern
