#include "selftest/smoke/trial.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/failure_text.hpp"
#include "base/text.hpp"
#include "netns/namespaces.hpp"
#include "runner/container/common/own_program.hpp"
#include "runner/inside/protocol/init.hpp"
#include "selftest/probe/commands.hpp"
#include "service/preview/service.hpp"

namespace postern::smoke {
namespace {

bool is_one_of(const std::string& answer, const std::string& expected) {
  const std::vector<std::string_view> choices = split(expected, "|");
  return std::ranges::find(choices, answer) != choices.end();
}

}  // namespace

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Error(otherwise);
}

void require_answer(const std::string& order, const std::string& answer, std::string expected,
                    bool is_from_gvisor) {
  if (is_from_gvisor && is_one_of(no_route, expected)) expected += "|EHOSTUNREACH";
  if (is_from_gvisor && is_one_of("EROFS", expected)) expected += "|EACCES";
  require(is_one_of(answer, expected),
          fmt::format("in the sandbox, `{}` gave {}, not {}", order, answer, expected));
}

void check(const Report& report, const std::string& id, const std::string& title,
           const std::function<std::string()>& body) {
  Finding finding{id, title, Finding::Status::failed, {}};
  try {
    finding.detail = body();
    finding.status = Finding::Status::passed;
  } catch (const Skip& skip) {
    finding = {id, title, Finding::Status::skipped, skip.what()};
  } catch (const Refusal& refusal) {
    finding.detail = token(refusal.code()) + ": " + refusal.what();
    if (refusal.code() == ErrorCode::limit_unavailable) finding.status = Finding::Status::skipped;
  } catch (const std::exception& error) {
    finding.detail = failure_text(error);
  }
  report(finding);
}

const TestNet& Trial::network() const {
  require(sealed != nullptr, "this check needs the sealed network");
  return *sealed;
}

Probe& Trial::plain() const {
  if (!shared_probe) shared_probe = std::make_shared<Probe>(*this);
  return *shared_probe;
}

std::string Trial::outside(const std::string& order) const {
  std::optional<NamespaceVisit> visit;
  if (sealed != nullptr) visit.emplace(sealed->host_space());
  return probe::carry_out(order);
}

void Trial::control(const std::string& order, const std::string& expected) const {
  const std::string answer = outside(order);
  require(is_one_of(answer, expected),
          fmt::format("the control failed: outside a sandbox, `{}` gave {}, not {}", order, answer, expected));
}

std::string unseen_by(const Trial& trial, const Endpoint& decoy, const std::function<std::string()>& attempt) {
  const std::string arrival = "tcp " + decoy.text();
  const size_t before = trial.network().arrivals(arrival);
  const std::string answer = attempt();
  trial.control("dial " + decoy.text(), "200");
  require(trial.network().arrivals(arrival) == before + 1, "the decoy at " + decoy.text() + " was reached");
  return answer + "; the decoy saw only the control";
}

Probe::Probe(const Trial& trial, RunSpec spec) {
  spec.id = random_id();
  spec.process.command = {trial.has_image ? init::postern_link : trial.program, "probe"};
  if (trial.has_image) spec.sandbox.tools.push_back(own_program_link());
  if (!trial.has_image) spec.sandbox.shares.push_back({trial.program, false});
  spec.process.stdio.errors_join_output = true;
  if (trial.probes_are_services) plan_service(spec, {service_port});
  sandbox_ = trial.launcher.launch(spec);
  streams_ = sandbox_->take_streams();
  if (!trial.probes_are_services) return;
  expect(fmt::format("serve 127.0.0.1:{}", service_port), "serving");
  require(Service{*sandbox_, {service_port}}.await_ready({}), "the service never became ready");
}

void Probe::tell(const std::string& order) const {
  require(write_all(streams_.input.get(), order + '\n'), "the probe is not running");
}

std::string Probe::ask(const std::string& order) {
  tell(order);
  const Deadline deadline = Clock::now() + answer_time;
  while (unread_.find('\n') == std::string::npos) {
    require(unread_.size() < 65536 && read_some(streams_.output.get(), unread_, deadline),
            fmt::format("the probe did not answer `{}`", order));
  }
  std::string answer = printable(unread_.substr(0, unread_.find('\n')));
  unread_.erase(0, unread_.find('\n') + 1);
  return answer;
}

std::string Probe::expect(const std::string& order, const std::string& expected) {
  std::string answer = ask(order);
  require_answer(order, answer, expected, is_in_gvisor());
  return answer;
}

RunResult Probe::wait() {
  const std::optional<RunResult> result = sandbox_->wait(Clock::now() + answer_time);
  if (!result) throw Error("the run did not end");
  return *result;
}

Endpoint proxy_of(Probe& probe) {
  const std::optional<Endpoint>& proxy = probe.sandbox().evidence().network.proxy;
  if (!proxy) throw Error("the sandbox has no proxy");
  return *proxy;
}

Address address_of(Probe& probe) {
  Address::Bytes bytes = proxy_of(probe).address.bytes();
  ++bytes.back();
  return Address{bytes};
}

RunSpec allowing(std::vector<std::string> rules) {
  RunSpec spec;
  spec.allow = std::move(rules);
  return spec;
}

RunSpec limited_to(const std::function<void(Limits&)>& set) {
  RunSpec spec;
  set(spec.sandbox.limits);
  return spec;
}

}  // namespace postern::smoke
