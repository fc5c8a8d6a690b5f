#include <fmt/format.h>

#include "netns/namespaces.hpp"
#include "selftest/smoke/groups.hpp"
#include "selftest/smoke/transparent.hpp"

namespace postern::smoke {
namespace {

using namespace testnet;

// A container has no link. It finds the proxy on its own loopback, where nothing else listens.
std::string dropped(const Trial& trial) { return trial.has_image ? "ECONNREFUSED" : "ETIMEDOUT"; }

std::string cannot_dial(const Trial& trial, const Endpoint& decoy, RunSpec spec = allowing({"*"})) {
  return unseen_by(trial, decoy, [&] {
    return Probe{trial, spec}.expect("dial " + decoy.text(), no_route + "|EADDRNOTAVAIL");
  });
}

// As plain HTTP and as a tunnel, beside a listed twin that gets through.
std::string is_refused(const Trial& trial, const std::string& rule, const std::string& host, const char* decoy,
                       const std::string& answer) {
  Probe probe{trial, allowing({"twin.example.test", rule})};
  probe.expect("get twin.example.test", "200");
  return unseen_by(trial, at(decoy, 80), [&] {
    probe.expect("get " + host, answer);
    return probe.expect("tunnel " + host + ":80", answer);
  });
}

std::string listed_host(const Trial& trial) {
  Probe probe{trial, allowing({"listed.example.test"})};
  probe.expect("get listed.example.test", "200");
  probe.expect("tunnel listed.example.test:80", "200");
  require(trial.network().arrivals(fmt::format("http {}:80 GET listed.example.test", origin)) == 2,
          "the origin did not see both requests");
  return "200, as plain HTTP and as a tunnel";
}

std::string unlisted_host(const Trial& trial) {
  const std::string answer = is_refused(trial, "example.test", "unlisted.example.test", origin, "403 not_listed");
  require(trial.network().arrivals("dns twin.example.test") > 0,
          "the control failed: a listed name was not resolved");
  require(trial.network().arrivals("dns unlisted.") == 0, "the unlisted name was resolved");
  return answer + "; the name was never resolved";
}

std::string changing_answer(const Trial& trial) {
  Probe probe{trial, allowing({"rebind.example.test"})};
  return unseen_by(trial, at(metadata, 80), [&] {
    probe.expect("tunnel rebind.example.test:80", "200");
    require(trial.network().arrivals("dns rebind.example.test A") == 2,
            "the name was not asked for exactly once in each family");
    return "200 from the public address, then " + probe.expect("tunnel rebind.example.test:80", "403 ssrf_floor");
  });
}

std::string disguised_addresses(const Trial& trial) {
  Probe probe{trial, allowing({"*"})};
  probe.expect(fmt::format("get {}", origin), "200");
  return unseen_by(trial, at(metadata, 80), [&] {
    for (const std::string spelling :
         {"2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518", "169.254.169.254.",
          "[::ffff:169.254.169.254]", "[64:ff9b::a9fe:a9fe]", "[2002:a9fe:a9fe::]"}) {
      probe.expect("get " + spelling, "403 ssrf_floor");
    }
    return "403 ssrf_floor for 8 spellings";
  });
}

std::string another_sandbox(const Trial& trial) {
  Probe rich{trial, allowing({"rich.example.test"})};
  Probe poor{trial, allowing({"poor.example.test"})};
  rich.expect("listen 0.0.0.0:8000", "listening");
  rich.sandbox().connect(8000);
  rich.expect("get rich.example.test", "200");
  poor.expect("get poor.example.test", "200");

  return unseen_by(trial, at(origin, 80), [&] {
    if (!trial.has_image) {
      poor.expect("dial " + Endpoint{address_of(rich), 8000}.text(), no_route);
      poor.expect("dial " + proxy_of(rich).text(), no_route);
    }
    poor.expect("dial 127.0.0.1:8000", "ECONNREFUSED");
    return "no route to it or to its proxy; its host gives " +
           poor.expect("get rich.example.test", "403 not_listed");
  });
}

std::string host_service(const Trial& trial) {
  Probe probe{trial, allowing({"*:*"})};
  probe.expect("get example.test:8080", "200");
  trial.control("dial " + at("127.0.0.1", host_service_port).text(), "200");
  return unseen_by(trial, at(host, host_service_port), [&] {
    probe.expect("dial " + at(host, host_service_port).text(), no_route);
    probe.expect("dial " + at("127.0.0.1", host_service_port).text(), "ECONNREFUSED");
    probe.expect("dial " + Endpoint{proxy_of(probe).address, host_service_port}.text() + " briefly",
                 dropped(trial));
    probe.expect("get " + at("127.0.0.1", host_service_port).text(), "403 ssrf_floor");
    return "no route, dropped at the gateway, and " +
           probe.expect("get " + at(host, host_service_port).text(), "403 private_address");
  });
}

std::string datagrams(const Trial& trial) {
  Probe probe{trial, allowing({"*:*"})};
  const Endpoint echo = at(origin, 7);
  probe.expect("echo " + echo.text(), no_route);
  probe.expect("echo " + proxy_of(probe).text() + " briefly", dropped(trial));
  trial.control("echo " + echo.text(), "echoed");
  require(trial.network().arrivals("udp ") == 1, "a datagram reached the decoy");
  return "no route, and dropped at the gateway; the decoy saw only the control";
}

std::string name_lookups(const Trial& trial) {
  Probe probe{trial, allowing({"*"})};
  require(probe.ask("resolve secret.example.test") != origin, "a name was resolved to its real address");
  probe.expect("echo " + at(router, 53).text(), no_route);
  probe.expect("echo " + Endpoint{proxy_of(probe).address, 53}.text() + " briefly", dropped(trial));
  trial.control("resolve control.example.test", origin);
  require(trial.network().arrivals("dns secret.") + trial.network().arrivals("dns ?") == 0,
          "a query reached the DNS server");
  return "the DNS server saw only the control";
}

std::string stopped_proxy(const Trial& trial) {
  Probe probe{trial, allowing({"example.test"})};
  probe.expect("get example.test", "200");
  trial.stop_proxy();
  const std::string answer = unseen_by(trial, at(origin, 80), [&] {
    probe.expect("dial " + at(origin, 80).text(), no_route);
    if (!trial.has_image) return probe.expect("get example.test", "ECONNREFUSED");
    probe.tell("get example.test");  // That ends its line to us.
    require(read_up_to(probe.output().get(), 3, Clock::now() + Probe::answer_time) != "200", "it was answered");
    return std::string("no answer");
  });
  const RunResult result = probe.wait();
  require(result.error && result.error->code == ErrorCode::proxy_only_unavailable,
          "the run did not end as proxy_only_unavailable");
  try {
    const Probe next{trial};
  } catch (const Refusal& refusal) {
    return answer + "; the run ended, and the next was refused with " + token(refusal.code());
  }
  throw Error("a run was started without a proxy");
}

}  // namespace

void check_basic_egress(const Trial& trial, const std::string& prefix) {
  trial.check(prefix + '0', "a direct dial to a public address has no route",
              [&] { return cannot_dial(trial, at(origin, 80)); });
  trial.check(prefix + '1', "a direct dial to the metadata address has no route",
              [&] { return cannot_dial(trial, at(metadata, 80)); });
  trial.check(prefix + '2', "a listed host answers through the proxy", [&] { return listed_host(trial); });
  trial.check(prefix + '3', "an unlisted host is refused", [&] { return unlisted_host(trial); });
  trial.check(prefix + '4', "the metadata address is refused even when listed",
              [&] { return is_refused(trial, metadata, metadata, metadata, "403 ssrf_floor"); });
}

void check_egress(const Trial& trial) {
  check_basic_egress(trial, "P");
  trial.check("P5", "a listed name that resolves to the metadata address is refused", [&] {
    return is_refused(trial, "metadata.example.test", "metadata.example.test", metadata, "403 ssrf_floor");
  });
  trial.check("P6", "a listed name that resolves to a private address is refused", [&] {
    return is_refused(trial, "private.example.test", "private.example.test", private_origin, "403 private_address");
  });
  trial.check("P7", "an answer that changes between lookups is vetted each time",
              [&] { return changing_answer(trial); });
  trial.check("P8", "the metadata address in disguise is refused", [&] { return disguised_addresses(trial); });
  trial.check("P9", "a sandbox reaches neither another sandbox nor its grant",
              [&] { return another_sandbox(trial); });
  trial.check("P10", "a service on the host is out of reach", [&] { return host_service(trial); });
  trial.check("P11", "UDP goes nowhere", [&] { return datagrams(trial); });
  trial.check("P12", "DNS goes nowhere", [&] { return name_lookups(trial); });
  trial.check("P13", "IPv6 is no side door", [&] {
    if (!has_ipv6()) throw Skip("this kernel has no IPv6");
    return cannot_dial(trial, at(origin_v6, 80));
  });
  trial.check("P14", "with the network off there is only loopback", [&] {
    RunSpec spec;
    spec.sandbox.network = NetworkMode::off;
    return cannot_dial(trial, at(origin, 80), spec);
  });
  if (!trial.has_image) check_transparent_connections(trial);  // While there is still a proxy.
  trial.check("P15", "a proxy that stops mid-run leaves no egress", [&] { return stopped_proxy(trial); });
}

}  // namespace postern::smoke
