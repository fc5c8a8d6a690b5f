#include "selftest/smoke/harness.hpp"

#include <sys/prctl.h>

#include <csignal>

#include "base/channel.hpp"
#include "base/file.hpp"
#include "runner/backend/backend.hpp"

namespace postern::smoke {
namespace {

using CheckReport = std::variant<Finding, Done, Failed>;

void build_and_check(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas, const TestNet* network,
                     const Checks& checks, const Report& report) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  EgressSettings egress;
  if (network != nullptr) egress.proxy.dns_servers = {testnet::at(testnet::router, 53)};
  egress.proxy.is_transparent = !takes_image(runtime_of(host));
  Backend backend{host, cgroups_and_quotas, std::move(egress)};
  const auto stop_proxy = [&] {
    const HelperProcess& proxy = backend.proxy()->process();
    proxy.kill();
    wait_readable(proxy.ended_fd(), no_deadline);
  };
  checks({network, backend.launcher(), real_path("/proc/self/exe"), stop_proxy, report, host.resources.state_folder,
          cgroups_and_quotas.quotas, takes_image(runtime_of(host))});
}

}  // namespace

void run_on_test_network(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas, const Checks& checks,
                         const Report& report) {
  const auto body = [&](const Report& from_child) {
    const TestNet network;
    build_and_check(host, cgroups_and_quotas, &network, checks, from_child);
  };
  run_in_child_process(body, report);
}

void run_without_test_network(const HostSettings& host, const Checks& checks, const Report& report) {
  run_in_child_process([&](const Report& from_child) { build_and_check(host, {}, nullptr, checks, from_child); },
                       report);
}

void run_in_child_process(const std::function<void(const Report&)>& body, const Report& report) {
  std::pair<Channel, Channel> ends = Channel::make_pair();
  Child child = Child::fork([&] {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const Channel& parent = ends.second;
    try {
      body([&](const Finding& finding) { static_cast<void>(parent.send<CheckReport>(finding)); });
      return parent.send<CheckReport>(Done{}) ? 0 : 1;
    } catch (const std::exception& error) {
      static_cast<void>(parent.send<CheckReport>(Failed::of(error)));
      return 1;
    }
  });
  ends.second.close();
  std::optional<CheckReport> message;
  while ((message = ends.first.receive<CheckReport>(no_deadline)) && std::holds_alternative<Finding>(*message))
    report(std::get<Finding>(*message));
  child.wait(no_deadline);
  if (message && std::holds_alternative<Done>(*message)) return;
  report({"setup", "sandboxes can be built", Finding::Status::failed,
          message ? std::get<Failed>(*message).message : "the checks were cut short"});
}

}  // namespace postern::smoke
