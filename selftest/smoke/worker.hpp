#pragma once

#include "selftest/smoke/harness.hpp"
#include "service/supervisor/supervisor.hpp"

namespace postern::smoke {

// The worker that is under test.
struct WorkerUnderTest {
  std::string url;
  std::string token;
  std::string page;     // A URL that its runs may load. Empty if none is known.
  bool is_own = false;  // Then the gate is not expected to be open yet.
  bool accepts_no_go = false;
  const TestNet* network = nullptr;  // Set if its runs use our test network.
  bool has_image = false;
};

// Returns the profile that the worker reports.
Profile check_worker(const WorkerUnderTest& worker, const Hashes& hashes, const Report& report);

void check_sessions(const WorkerUnderTest& worker, const Report& report);

// Checks the worker at SANDBOX_WORKER_URL, or else starts one on the sealed network, or for a cluster beside it.
// `page` is for a cluster. Returns the worker's profile.
Profile run_worker_group(const HostSettings& host, const CgroupsAndQuotas& cgroups_and_quotas,
                         const HostProbes& probes, const Hashes& hashes, const std::string& page,
                         const Report& report);

}  // namespace postern::smoke
