#pragma once

#include <mutex>

#include "proxy/control/proxy_process.hpp"
#include "runner/spec/launcher.hpp"
#include "tools/cli/live/protocol.hpp"

namespace postern {

// The rules of a live run: its lists, and what `allow` and `deny` have added. Any thread may call it.
class LiveRules {
 public:
  static constexpr size_t max_changes = 10'000;

  // Reads the caller's presets, and refuses one that the workload can write to.
  using ReadFile = ListReader::ReadFile;

  LiveRules(const RunSpec& spec, ProxyProcess& proxy, Sandbox& sandbox, const ProxySettings& settings,
            std::shared_ptr<const Allowlist> lists, ReadFile read)
      : run_(spec.id),
        attestation_(spec.attestation),
        proxy_(proxy),
        sandbox_(sandbox),
        settings_(settings),
        read_(std::move(read)),
        lists_(std::move(lists)) {}

  // Each returns once the change is in force. Null lists are broken, and allow nothing.
  live::RuleChanged change(const live::ChangeRule& request);
  void replace_lists(std::shared_ptr<const Allowlist> lists);

  void end_network() const { proxy_.process().kill(); }

  control::Activity observe(uint64_t last_event) const { return proxy_.observe(run_, last_event); }

 private:
  std::string find_obstacle(const std::string& rule, const Allowlist& changes) const;

  std::string run_;
  std::shared_ptr<Attestation> attestation_;  // It may be null.
  ProxyProcess& proxy_;
  Sandbox& sandbox_;
  const ProxySettings& settings_;
  ReadFile read_;

  std::mutex mutex_;  // For what follows.
  std::shared_ptr<const Allowlist> lists_;
  std::vector<std::string> changes_;
  std::vector<std::string> added_rules_;  // The same, with the rules of each preset in its place.
};

}  // namespace postern
