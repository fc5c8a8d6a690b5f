#pragma once

#include "runner/container/common/sandbox.hpp"
#include "runner/container/kubernetes/pod_rules.hpp"
#include "runner/container/kubernetes/pod_starter.hpp"

namespace postern {

// Runs each in a Pod of its own, behind the cluster's NetworkPolicies and its shared proxy.
class KubernetesLauncher final : public Launcher {
 public:
  static constexpr std::chrono::minutes spare_lifetime{5};

  // Call it before starting any thread. Of `egress` it takes only the rules and the authorities.
  KubernetesLauncher(HostSettings host, const std::optional<EgressSettings>& egress);
  KubernetesLauncher(const KubernetesLauncher&) = delete;
  KubernetesLauncher& operator=(const KubernetesLauncher&) = delete;
  ~KubernetesLauncher() override;

  // For the runs that start from now on. Null is a broken one, and allows nothing.
  void set_ceiling(std::shared_ptr<const Allowlist> ceiling);

 private:
  using CeilingList = std::optional<std::shared_ptr<const Allowlist>>;

  std::unique_ptr<Sandbox> build(const RunSpec& spec) override;
  PodRules plan_rules(const RunSpec& spec, const CeilingList& ceiling) const;
  std::string sign(const RunSpec& spec, const PodRules& rules, const std::optional<Address>& client) const;
  SandboxSpec shape_of(const SandboxSpec& spec) const;
  std::unique_ptr<FencedPod> take_pod(const RunSpec& spec);
  void open_network(FencedPod& pod, const PodRules& rules, const CeilingList& ceiling, RunSpec& spec,
                    Container& container) const;

  HostSettings host_;
  ListSettings lists_;
  std::vector<std::string> shared_rules_;
  Certificates further_authorities_;
  std::mutex mutex_;
  CeilingList ceiling_;
  PodStarter starter_{host_};
  Fd closing_ = make_event();
  Spares spares_;
};

}  // namespace postern
