#include "service/supervisor/run_context.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "net/log/log_writer.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/view/shared_copies.hpp"

namespace postern {
namespace {

// Throws a Refusal unless the verdict is GO.
Hashes passed_hashes(GateVerdict verdict) {
  if (const std::vector<std::string> reasons = verdict.no_go_reasons(); !reasons.empty())
    throw Refusal(ErrorCode::no_go, "nothing is run while /health says NO_GO: " + join(reasons, "; "));
  return std::move(verdict.hashes);
}

}  // namespace

RunContext::RunContext(const SupervisorSettings& its_settings, const CgroupsAndQuotas& cgroups_and_quotas,
                       const Gate& its_gate)
    : settings(its_settings),
      gate(its_gate),
      records(settings.host.resources.state_folder + "/records", settings.result_time, settings.max_output_bytes),
      sessions(settings),
      shared_copies(prepare_shared_copies(settings.host.resources.state_folder + "/shared")),
      run_slots(settings.max_runs, settings.max_queued),
      transfer_slots(settings.max_transfers(), settings.max_queued, (settings.max_transfers() + 1) / 2),
      session_slots(settings.max_session_runs, settings.max_queued, settings.max_runs_of_session()) {
  EgressSettings egress;
  egress.proxy = settings.proxy;
  egress.audit = open_log(settings.audit_path);
  try {
    backend.emplace(settings.host, cgroups_and_quotas, std::move(egress),
                    std::bind_front(&HelperSpawner::start, &helpers));
  } catch (const Error& error) {
    problem = error.what();
  }
  workspaces.emplace(settings.host.resources.state_folder, cgroups_and_quotas.quotas, settings.ceilings,
                     settings.max_workspaces);
}

void RunContext::require_open_gate(const Order& order) const {
  if (settings.host.resources.profile != Profile::production) {
    if (order.production_only)
      throw Refusal(ErrorCode::no_go, "the dev profile serves only a worker that listens on loopback");
  } else if (!settings.dispatches_past_the_gate) {
    passed_hashes(gate.judge(order.workers_hash));
  }
}

Backend& RunContext::require_backend(NetworkMode network) {
  if (!backend) throw Refusal(unavailable_code(network), problem);
  return *backend;
}

std::unique_ptr<Sandbox> RunContext::launch(RunSpec& spec) {
  // A probe may have seen another image since the run was admitted, so the hashes come from a verdict that is GO.
  if (settings.host.resources.profile == Profile::production && !settings.dispatches_past_the_gate &&
      takes_image(runtime_of(settings.host)))
    spec.required_hashes = passed_hashes(gate.judge(std::nullopt));
  spec.sandbox.shared_copies = spec.sandbox.etc_cache = shared_copies;
  const Deadline began = Clock::now();
  std::unique_ptr<Sandbox> sandbox = require_backend(spec.sandbox.network).launcher().launch(spec);
  metrics.count_start(Clock::now() - began);
  return sandbox;
}

std::string RunContext::format_metrics(const Order& order) {
  return metrics.format(
      {{{"runs", run_slots.use()}, {"transfers", transfer_slots.use()}, {"session_runs", session_slots.use()}},
       sessions.count(),
       settings.max_sessions,
       gate.judge(order.workers_hash)});
}

void add_supervisors_evidence(Evidence& evidence, const HostSettings& host, bool used_browser) {
  if (evidence.profile != Profile::production)
    evidence.degraded_reasons.emplace_back("dev_profile: the supervisor dispatches without the gate");
  const char* program = used_browser ? "browserAdapter" : "capabilityShell";
  // A Pod has it from the image.
  if (runtime_of(host) != RuntimeKind::kubernetes) evidence.hashes[program] = service_hashes().at(program);
  if (used_browser) evidence.hashes["chromium"] = sha256_of_file(find_chromium(host));
}

}  // namespace postern
