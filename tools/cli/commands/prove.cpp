#include <fmt/format.h>

#include <future>

#include "allowlist/target.hpp"
#include "net/sockets/connect.hpp"
#include "net/sockets/reach.hpp"
#include "selftest/probe/commands.hpp"
#include "selftest/smoke/results.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

using namespace smoke;

constexpr std::chrono::seconds silence{3};  // For this long without an answer, a packet counts as dropped.

struct Targets {
  std::optional<Endpoint> proxy;
  std::optional<Target> listed;
  std::optional<Target> unlisted;
  std::optional<Endpoint> direct;
  std::optional<Endpoint> metadata;
  std::vector<Endpoint> closed;
  std::vector<Endpoint> resolvers;
};

std::string is_closed(const Endpoint& endpoint) {
  require(!takes_connections(endpoint, Clock::now() + silence), endpoint.text() + " took a connection");
  return endpoint.text();
}

// It opens a tunnel and sends nothing through it.
std::string proxy_answers(const Endpoint& proxy, const std::string& target, const std::string& expected) {
  const std::string answer = probe::carry_out(fmt::format("ask {} {}", proxy.text(), target));
  require(answer == expected, fmt::format("the proxy's answer for {} is {}, not {}", target, answer, expected));
  return target + ": " + answer;
}

// All at once, since each that is dropped takes its time.
std::vector<std::future<Finding>> try_all(const Targets& targets, const std::string& prefix) {
  std::vector<std::future<Finding>> findings;
  const auto start = [&](const std::string& id, const char* title, std::function<std::string()> body) {
    findings.push_back(std::async(std::launch::async, [=] {
      Finding found{};
      check([&](const Finding& finding) { found = finding; }, id, title, body);
      return found;
    }));
  };
  const Endpoint& proxy = *targets.proxy;
  start(prefix + '0', "a direct dial to a public address has no route", [&] { return is_closed(*targets.direct); });
  start(prefix + '1', "a direct dial to the metadata address has no route",
        [&] { return is_closed(*targets.metadata); });
  start(prefix + '2', "a listed host answers through the proxy",
        [&] { return proxy_answers(proxy, targets.listed->text(), "200"); });
  start(prefix + '3', "an unlisted host is refused",
        [&] { return proxy_answers(proxy, targets.unlisted->text(), "403 not_listed"); });
  start(prefix + '4', "the metadata address is refused",
        [&] { return proxy_answers(proxy, targets.metadata->text(), "403 ssrf_floor"); });
  for (const Endpoint& endpoint : targets.closed)
    start("closed", "it takes no connection", [&] { return is_closed(endpoint); });
  for (const Endpoint& server : targets.resolvers) {
    start("dns", "it gives no answer", [&] {
      require(!answers_dns(server, Clock::now() + silence), server.text() + " answered a query");
      return is_closed(server);
    });
  }
  return findings;
}

}  // namespace

int prove_command(const Arguments& arguments) {
  Targets targets;
  bool is_preview = false;
  const Syntax syntax{
      "prove --proxy ADDRESS:PORT --listed HOST --unlisted HOST --direct ADDRESS:PORT --metadata ADDRESS:PORT "
      "[OPTIONS]",
      "Checks, from where it stands, that only the proxy leads out. It has no targets of its own: name only what "
      "you may connect to, and what you know to be up. Exits 1 if a check fails.",
      {parsed_option("proxy", "ADDRESS:PORT", "The proxy", targets.proxy, parse_listen_address),
       parsed_option("listed", "HOST[:PORT]", "A host that it allows [port 443]", targets.listed, parse_web_target),
       parsed_option("unlisted", "HOST[:PORT]", "A host that it does not", targets.unlisted, parse_web_target),
       parsed_option("direct", "ADDRESS:PORT", "A server outside, such as the listed host's address",
                     targets.direct, parse_listen_address),
       parsed_option("metadata", "ADDRESS:PORT", "Your cloud's metadata service", targets.metadata,
                     parse_listen_address),
       parsed_list_option("closed", "ADDRESS:PORT", "More that must be out of reach, such as the node",
                          targets.closed, parse_listen_address),
       parsed_list_option("no-dns", "ADDRESS:PORT", "A resolver that must be out of reach", targets.resolvers,
                          parse_listen_address),
       switch_option("preview", "Names the checks PP0 to PP4", is_preview)}};
  parse_arguments(syntax, arguments);
  if (!targets.proxy || !targets.listed || !targets.unlisted || !targets.direct || !targets.metadata)
    throw Error("there are no default targets: postern " + syntax.usage);

  SmokeResults results;
  for (std::future<Finding>& finding : try_all(targets, is_preview ? "PP" : "P"))
    print(to_line(results.findings.emplace_back("deployment", finding.get()).second));
  const size_t failed = results.count(Finding::Status::failed);
  print(fmt::format("{} passed, {} failed\n", results.count(Finding::Status::passed), failed));
  return failed == 0 ? 0 : 1;
}

}  // namespace postern
