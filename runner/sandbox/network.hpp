#pragma once

#include <memory>
#include <optional>

#include "netns/gateway.hpp"
#include "proxy/control/proxy_process.hpp"
#include "proxy/credentials/credential_process.hpp"
#include "runner/spec/result.hpp"
#include "runner/spec/spec.hpp"

namespace postern {

// What the proxy for sandboxes starts with.
struct EgressSettings {
  ProxySettings proxy;
  std::shared_ptr<const Allowlist> shared = std::make_shared<Allowlist>();  // Every run gets this.
  Fd audit;
};

// What has been prepared for a run some of whose connections are decrypted.
struct RunInspection {
  InspectionScope scope;
  AuthorityKeys authority;
  Certificates trusted;
  std::optional<CredentialProcess> credentials;
};

// One run's network namespace and, unless its network is off, its place at the proxy.
class RunNetwork {
 public:
  explicit RunNetwork(Fd isolated) : isolated_(std::move(isolated)) {}
  // `evidence` says whether it has transparent connections.
  RunNetwork(std::unique_ptr<SandboxLink> link, ProxyProcess& proxy, NetworkEvidence evidence);
  // For a container, which has no link: its connections to `address` are carried out, and come to dial_proxy().
  RunNetwork(const Endpoint& address, ProxyProcess& proxy);
  RunNetwork(const RunNetwork&) = delete;
  RunNetwork& operator=(const RunNetwork&) = delete;
  ~RunNetwork();

  const Fd& space() const { return link_ ? link_->space() : isolated_; }
  const NetworkEvidence& evidence() const { return evidence_; }

  // Makes its link, if it is to have one. Call this once, before the sandbox is observed.
  void connect() const;

  // Turns readable if the proxy dies. -1 without one.
  int proxy_ended_fd() const { return proxy_ != nullptr ? proxy_->process().ended_fd() : -1; }

  // The proxy serves the run only once this is called. How the proxy is confined goes into `evidence`.
  // Without a link, it also serves `listener`.
  void open(const RunSpec& spec, Evidence& evidence, Fd listener = {});

  Fd dial_proxy() const;

  // It does nothing for a run without transparent connections.
  void add_routes(const std::vector<Cidr>& ranges) const;

  // Nothing if the proxy cannot report.
  std::optional<Traffic> traffic_so_far() const;

  // Ends all egress and completes the evidence. Gives a failure if the proxy cannot report.
  std::optional<Failure> close();

 private:
  control::Inspection take_inspection(Evidence& evidence);

  Fd isolated_;
  std::unique_ptr<SandboxLink> link_;
  ProxyProcess* proxy_ = nullptr;              // Until it is closed.
  std::shared_ptr<RunInspection> inspection_;  // Likewise.
  std::string run_;                            // While it is open.
  NetworkEvidence evidence_{.proxy = {}, .traffic = Traffic{}};
};

// The gateway that all runs on this host share. The process that makes it has no way to the host's
// network afterwards, and must not have started a thread before.
class Network {
 public:
  static constexpr uint16_t proxy_port = 3128;

  // Without a proxy, only runs whose network is off can be provided. `egress` is what that proxy was started with.
  Network(ProxyProcess* proxy, const EgressSettings& egress);

  // For SandboxSpec::routes. Any thread may call these.
  std::vector<Cidr> routes_for(const RunSpec& spec) const;
  std::unique_ptr<RunNetwork> add_sandbox(const SandboxSpec& spec);

 private:
  ProxyProcess* proxy_;
  std::optional<Cidr> synthetic_range_;  // If transparent connections are wanted.
  std::vector<Cidr> shared_routes_;
  Gateway gateway_;
};

}  // namespace postern
