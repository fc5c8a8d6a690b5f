#include <fmt/format.h>

#include "net/sockets/listen.hpp"
#include "netns/namespaces.hpp"
#include "selftest/probe/commands.hpp"
#include "selftest/smoke/groups.hpp"
#include "service/preview/own_router.hpp"

namespace postern::smoke {
namespace {

using namespace testnet;

constexpr uint16_t port = Probe::service_port;

Fd listen_on_host(const Trial& trial) {
  const NamespaceVisit visit{trial.network().host_space()};
  return listen_at(at("127.0.0.1", 0));
}

// A service and its router, from before the service listens until after it has stopped.
class Preview {
 public:
  explicit Preview(const Trial& trial) : trial_(trial), listener_(listen_on_host(trial)), router_(listener_) {}
  Preview(const Preview&) = delete;
  Preview& operator=(const Preview&) = delete;
  ~Preview() {
    if (service_) service_->close();
  }

  std::string becomes_ready() {
    probe_.emplace(trial_, allowing({"*:*"}));
    service_ = std::make_shared<Service>(probe_->sandbox(), ServiceSpec{port});
    router_.open(service_);
    require(!service_->is_live(), "it counts as live before it listens");
    trial_.control(visit(service_->name()), "502");
    probe_->expect("serve " + at("127.0.0.1", port).text(), "serving");
    require(service_->await_ready({}), "it never became ready");
    return "not before it listens, on loopback alone";
  }

  std::string answers() {
    trial_.control(visit(service().name()), "200");
    trial_.control(visit(std::string(32, '0')), "404");
    return "200 by its name, 404 by another";
  }

  std::string is_live() {
    require(service().is_live(), "the probe failed");
    return "it answers a probe";
  }

  // Not by its address, by the router, or through the proxy, even for one who knows its name.
  std::string is_closed_to(Probe other) {
    const std::string router = local_endpoint(listener_).text();
    other.expect("get example.test:8080", "200");
    const std::string address = Endpoint{address_of(*probe_), port}.text();
    other.expect("dial " + address, no_route);
    other.expect("dial " + router, "ECONNREFUSED");
    other.expect("get " + router, "403 ssrf_floor");
    other.expect(fmt::format("get {}.localhost:{}", service().name(), local_endpoint(listener_).port),
                 "403 ssrf_floor");
    other.expect("get " + address, "403 private_address|403 ssrf_floor");
    trial_.control(visit(service().name()), "200");
    return "no route to it, and the proxy refuses its router";
  }

  std::string stops() {
    service();
    probe_->sandbox().cancel(Clock::now());
    const RunResult result = probe_->wait();
    require(result.outcome == Outcome::cancelled, "it ended as " + std::string(token(result.outcome)));
    require(!service_->is_live(), "it still counts as live");
    trial_.control(visit(service_->name()), "502");
    return "cancelled, not live, and 502 at the router";
  }

 private:
  Service& service() const {
    if (!service_) throw Error("no service was started");
    return *service_;
  }

  std::string visit(const std::string& name) const {
    return fmt::format("visit {} /{}/", local_endpoint(listener_).text(), name);
  }

  const Trial& trial_;
  Fd listener_;
  OwnRouter router_;
  std::optional<Probe> probe_;
  std::shared_ptr<Service> service_;
};

// This process is in the gateway, the one place that has a route to the sandbox.
std::string takes_nothing_inbound(const Trial& trial) {
  Probe probe{trial, allowing({"example.test"})};
  probe.expect("serve " + at("0.0.0.0", port).text(), "serving");
  const std::string order = "dial " + Endpoint{address_of(probe), port}.text();
  probe.expect(order, "200");
  trial.control(order + " briefly", "ENETUNREACH|EHOSTUNREACH|ETIMEDOUT");
  const std::string answer = probe::carry_out(order + " briefly");
  require(answer == "ETIMEDOUT" || answer == "EPERM", "from the gateway, `" + order + "` gave " + answer);
  return "it answers itself, but neither the host nor the gateway";
}

}  // namespace

void check_preview(const Trial& trial) {
  Preview preview{trial};
  Trial in_services = trial;
  in_services.probes_are_services = true;
  check_basic_egress(in_services, "PP");

  // It must be ready first, though that is reported after.
  std::optional<Finding> readiness;
  check([&](const Finding& finding) { readiness = finding; }, "PP6", "a service is ready once it answers",
        [&] { return preview.becomes_ready(); });
  trial.check("PP5", "the service answers 200 through the router", [&] { return preview.answers(); });
  if (readiness && trial.wants("PP6")) trial.report(*readiness);
  trial.check("PP7", "the service is live", [&] { return preview.is_live(); });
  trial.check("PP8", "a batch sandbox cannot reach the service", [&] {
    return preview.is_closed_to(Probe{trial, allowing({"*:*"})});
  });
  trial.check("PP9", "another service cannot reach it", [&] {
    return preview.is_closed_to(Probe{in_services, allowing({"*:*"})});
  });
  trial.check("PP10", "the service is stopped", [&] { return preview.stops(); });
  trial.check("PP11", "the service is stopped again", [&] {
    if (!trial.wants("PP10")) preview.stops();
    return preview.stops();
  });
  trial.check("PP12", "a batch sandbox accepts no inbound connection",
              [&] { return takes_nothing_inbound(trial); });
}

}  // namespace postern::smoke
