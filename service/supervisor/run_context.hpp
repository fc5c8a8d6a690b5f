#pragma once

#include "base/helper_spawner.hpp"
#include "runner/backend/backend.hpp"
#include "service/gate/gate.hpp"
#include "service/supervisor/metrics.hpp"
#include "service/supervisor/notary.hpp"
#include "service/supervisor/records.hpp"
#include "service/supervisor/services.hpp"
#include "service/supervisor/sessions.hpp"
#include "service/supervisor/settings.hpp"
#include "service/supervisor/slots.hpp"
#include "service/supervisor/workspaces.hpp"

namespace postern {

// What all of a supervisor's runs share.
struct RunContext {
  // Does to the process what a Network does. If no sandbox can be built here, each run is refused with the cause.
  RunContext(const SupervisorSettings& its_settings, const CgroupsAndQuotas& cgroups_and_quotas,
             const Gate& its_gate);

  // Each throws a Refusal.
  void require_open_gate(const Order& order) const;
  Backend& require_backend(NetworkMode network);
  std::unique_ptr<Sandbox> launch(RunSpec& spec);

  std::string format_metrics(const Order& order);

  const SupervisorSettings& settings;
  const Gate& gate;
  HelperSpawner helpers;
  std::string problem;
  std::optional<Backend> backend;
  std::optional<Workspaces> workspaces;
  SupervisorMetrics metrics;
  Notary notary{settings};
  Records records;
  Services services;
  Sessions sessions;
  std::string shared_copies;  // As in SandboxSpec, and also its etc_cache.
  Slots run_slots;
  // Uploads and downloads go at their callers' pace, so they have slots of their own, with a share for each
  // workspace.
  Slots transfer_slots;
  Slots session_slots;         // For all that runs in a session, which has its sandbox already.
  Fd stopping = make_event();  // Turns readable when every run is to be cancelled.
};

// Adds what only the supervisor knows.
void add_supervisors_evidence(Evidence& evidence, const HostSettings& host, bool used_browser);

}  // namespace postern
