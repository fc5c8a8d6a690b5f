#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/control/protocol.hpp"

namespace postern {

// The proxy for sandboxes, as its parent sees it. That helper is the one part of Postern that reads their bytes and
// has the host's network, so it holds no privilege and no secret: it is handed listeners, and it reports. Any
// thread may call this, and no call waits for another.
class ProxyProcess {
 public:
  // `helper` must be in the host's network namespace. Every run gets `shared`. `audit` may be empty. This neither
  // waits for the proxy nor starts a thread.
  ProxyProcess(HelperProcess helper, const ProxySettings& settings, const Allowlist& shared, const Fd& audit);
  ProxyProcess(const ProxyProcess&) = delete;
  ProxyProcess& operator=(const ProxyProcess&) = delete;
  ~ProxyProcess();

  // Waits until the proxy is ready.
  Confinement confinement();

  // What one run has at the proxy.
  struct Attachment {
    Fd listener{};  // None if its connections come through hand_over.
    std::optional<TransparentSockets> transparent{};
    std::vector<std::string> rules{};  // Added for it alone.
    bool is_learning = false;
    std::vector<uint16_t> host_ports{};
    std::optional<std::chrono::milliseconds> ask_timeout{};
    bool keeps_recent_requests = false;
    std::optional<control::Inspection> inspection{};
  };

  // Returns once the proxy serves the run.
  void attach(const std::string& run, Attachment attachment);

  // These return once the new rules are in force, and what they forbid is closed. One replaces the rules that are
  // for `run` alone. The other replaces the shared list, and only one thread may call it. Null is a broken list.
  void change_rules(const std::string& run, std::vector<std::string> rules);
  void change_shared_rules(const Allowlist* shared);

  // The run's open questions, and its events after the one numbered `last_event`.
  control::Activity observe(const std::string& run, uint64_t last_event);

  Traffic traffic(const std::string& run);

  // Serves one connection of a run that was attached with no listener.
  void hand_over(const std::string& run, Fd connection);

  // Closes the run's listener and all its connections.
  Traffic detach(const std::string& run);

  // From now on no run gets more than `ceiling` allows. Null is a broken one, and allows nothing.
  void set_ceiling(const Allowlist* ceiling);

  // Throws a Refusal unless a caller's `rules` are valid and within the ceiling. They are parsed in the proxy.
  void vet(const std::vector<std::string>& rules);

  // The routes that a sandbox needs for a caller's `rules`.
  std::vector<Cidr> routes_for(std::vector<std::string> rules);

  // The hosts that must be inspected for a run with a caller's `rules`.
  InspectionScope inspection_scope(const std::vector<std::string>& rules);

  // Lets it end while the caller does other things. It serves nothing more.
  void shut_down();

  const HelperProcess& process() const { return helper_; }

 private:
  struct Inbox;

  HelperProcess helper_;
  std::unique_ptr<Inbox> inbox_;
  bool shared_has_request_rules_;
  std::atomic<bool> ceiling_has_request_rules_ = false;
};

}  // namespace postern
