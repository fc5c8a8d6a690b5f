#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/file.hpp"
#include "base/text.hpp"
#include "net/sockets/listen.hpp"
#include "selftest/smoke/worker.hpp"
#include "service/supervisor/supervisor.hpp"
#include "service/worker/worker.hpp"

namespace postern::smoke {
namespace {

// What it says goes to `log`, and is shown only if it fails.
Child start_quietly(const Fd& log, const std::function<void()>& body) {
  return Child::fork([&] {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(log.get(), STDERR_FILENO);
    body();
    return 0;
  });
}

void check_own_worker(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas,
                      const HostProbes& probes, const Hashes& hashes, WorkerUnderTest worker,
                      const Report& report) {
  std::optional<TestNet> network;
  if (runtime_of(host) != RuntimeKind::kubernetes) network.emplace();
  // An engine does not see into the test network's folder.
  std::optional<ClaimedFolder> visible;
  if (worker.has_image) visible = claim_folder("/var/tmp", "postern-smoke-", 0755);
  const std::string folder = visible ? visible->path : network.value().folder();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  SupervisorSettings settings;
  settings.host = host;
  settings.dispatches_past_the_gate = true;
  if (network) settings.proxy.dns_servers = {testnet::at(testnet::router, 53)};
  settings.socket = folder + "/socket";
  settings.audit_path = folder + "/audit";
  settings.executables_folder = folder + "/executables";
  make_folder(settings.executables_folder, 0755);
  checked(::symlink(real_path("/proc/self/exe").c_str(), (settings.executables_folder + "/postern").c_str()),
          "offer the probe");

  // Its state is where quotas can be provided, if there is such a place.
  std::optional<ClaimedFolder> state;
  if (!worker.has_image && cgroups_and_quotas.quotas.problem().empty()) {
    prepare_throwaway_folder(host.resources.state_folder, cgroups_and_quotas.quotas);
    state = claim_folder(throwaway_folder(host.resources.state_folder), run_prefix, 0700);
  }
  settings.host.resources.state_folder = state ? state->path : folder;

  Fd listener = listen_at(testnet::at("127.0.0.1", 0));
  worker = {"http://" + local_endpoint(listener).text(),
            random_id() + random_id(),
            network ? "http://example.test/" : worker.page,
            true,
            worker.accepts_no_go,
            network ? &*network : nullptr,
            worker.has_image};
  const Fd log = open_file(folder + "/log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  Child supervisor = start_quietly(log, [&] { run_supervisor(settings, cgroups_and_quotas, probes); });
  const Child front = start_quietly(log, [&] {
    run_worker({settings.socket, worker.token}, {std::move(listener)});
  });
  while (!exists(settings.socket)) {
    if (supervisor.wait(Clock::now() + std::chrono::milliseconds{10}))
      throw Error(read_file(folder + "/log", 65536));
  }
  check_worker(worker, hashes, report);
  supervisor.signal(SIGTERM);
  supervisor.wait(Clock::now() + std::chrono::minutes{1});
  if (state) remove_tree(state->path);
  if (visible) remove_tree(visible->path);
}

}  // namespace

Profile run_worker_group(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas,
                         const HostProbes& probes, const Hashes& hashes, const std::string& page,
                         const Report& report) {
  const WorkerUnderTest given{variable("SANDBOX_WORKER_URL"),
                              std::string(trim(variable("SANDBOX_WORKER_TOKEN"))),
                              page.empty() ? variable("SANDBOX_SMOKE_PAGE") : page,
                              false,
                              variable("ALLOW_NO_GO") == "1",
                              nullptr,
                              is_of_image(hashes)};
  if (!given.url.empty()) {
    if (given.token.empty()) throw Error("SANDBOX_WORKER_URL needs SANDBOX_WORKER_TOKEN");
    return check_worker(given, hashes, report);
  }
  HostSettings own = host;
  if (!given.has_image && cgroups_and_quotas.cgroups.problem.empty() && cgroups_and_quotas.quotas.problem().empty())
    own.resources.profile = Profile::production;
  run_in_child_process(
      [&](const Report& from_child) {
        check_own_worker(own, cgroups_and_quotas, probes, hashes, given, from_child);
      },
      report);
  return own.resources.profile;
}

}  // namespace postern::smoke
