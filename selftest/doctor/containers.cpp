#include "selftest/doctor/containers.hpp"

#include <array>

#include "base/text.hpp"
#include "selftest/doctor/primitives.hpp"
#include "selftest/smoke/harness.hpp"

namespace postern {
namespace {

using namespace smoke;

std::string try_runtime(Probe& probe) {
  const Evidence& evidence = probe.sandbox().evidence();
  require(evidence.degraded_reasons.empty(), join(evidence.degraded_reasons, "; "));
  return "gVisor, with every protection of the production profile";
}

std::string try_seccomp_in_container(Probe& probe) {
  probe.expect("call mount", "EPERM");
  probe.expect("call socket-vsock", "EAFNOSUPPORT");
  return "forbidden calls are refused";
}

std::string try_cancel_in_container(Probe& probe) {
  probe.expect("daemon", "started");
  probe.sandbox().cancel(Clock::now());
  require(probe.wait().outcome == Outcome::cancelled, "the run did not end as cancelled");
  return "it ends the workload and its daemon";
}

struct ContainerAttempt {
  const char* name;
  std::string (*body)(Probe&);
  const char* fix;
};

constexpr std::array container_attempts{
    ContainerAttempt{"image", [](Probe& probe) { return probe.sandbox().evidence().container.value().image_id; },
                     "`postern run` with the supervisor's runtime and image tells more"},
    ContainerAttempt{"runsc", try_runtime,
                     "give the engine or the cluster gVisor, with its own network stack, and limits"},
    ContainerAttempt{"seccomp", try_seccomp_in_container,
                     "use a runtime that lets a container add seccomp programs"},
    ContainerAttempt{"cancel", try_cancel_in_container, "see whether the engine or the node is overloaded"}};

// A hash travels as a finding of its own.
constexpr std::string_view hash_title = "hash";

}  // namespace

std::vector<Primitive> try_container_primitives(const HostSettings& given) {
  HostSettings host = given;
  host.resources.profile = Profile::dev_allows_degraded;  // So that one lack does not hide the others.
  host.spares = 0;
  std::vector<Finding> findings;
  const Checks checks = [&](const Trial& trial) {
    RunSpec spec;
    if (runtime_of(host) == RuntimeKind::kubernetes && !host.cluster.signing_key)
      spec.sandbox.network = NetworkMode::off;
    Probe probe{trial, spec};
    for (const auto& [name, hash] : probe.sandbox().evidence().hashes)
      trial.report({name, std::string(hash_title), Finding::Status::passed, hash});
    for (const ContainerAttempt& attempt : container_attempts)
      trial.check(attempt.name, "", [&] { return attempt.body(probe); });
  };
  Hashes hashes;
  run_without_test_network(host, checks, [&](const Finding& finding) {
    if (finding.title == hash_title) hashes[finding.id] = finding.detail;
    if (finding.title != hash_title) findings.push_back(finding);
  });
  std::vector<Primitive> primitives;
  for (const ContainerAttempt& attempt : container_attempts)
    primitives.push_back(primitive_of(attempt.name, attempt.fix, findings));
  primitives.at(0).hashes = std::move(hashes);
  return primitives;
}

Hashes observe_hashes(const HostSettings& host) {
  Hashes hashes = hashes_in_use(host);
  if (!takes_image(runtime_of(host))) return hashes;
  Primitive image = try_container_primitives(host).at(0);
  if (!image.works) throw Error(image.detail);
  hashes.merge(image.hashes);
  return hashes;
}

}  // namespace postern
