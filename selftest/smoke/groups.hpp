#pragma once

#include "selftest/smoke/trial.hpp"

namespace postern::smoke {

// No way out but the proxy, and through it only what is listed. It ends by stopping the proxy.
void check_egress(const Trial& trial);

// Its first five checks, named PREFIX0 to PREFIX4.
void check_basic_egress(const Trial& trial, const std::string& prefix);

// A service has the same egress, and only its router reaches it.
void check_preview(const Trial& trial);

// Rules about requests hold, and a credential reaches its host and nobody else.
void check_inspection(const Trial& trial);

// The parts of the hostile checks.
void check_resources(const Trial& trial);
void check_files(const Trial& trial);
void check_processes(const Trial& trial);

// What takes the place of the first two for a runtime that takes an image, and the checks that both kinds share.
void check_container_resources(const Trial& trial);
void check_container_files(const Trial& trial);
void check_deadline(const Trial& trial);
void check_landlock(const Trial& trial);

// What the operator has named, and may connect to.
struct ClusterTargets {
  std::optional<Target> listed;
  std::optional<Endpoint> direct;
  std::optional<Endpoint> metadata;
};
void check_cluster_egress(const Trial& trial, const ClusterTargets& targets);

}  // namespace postern::smoke
