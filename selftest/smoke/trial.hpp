#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "base/error.hpp"
#include "runner/limits/quota.hpp"
#include "runner/spec/launcher.hpp"
#include "selftest/testnet/testnet.hpp"

namespace postern::smoke {

inline constexpr uint64_t mebibyte = 1 << 20;

struct Finding {
  enum class Status { passed, failed, skipped };

  std::string id;
  std::string title;
  Status status;
  std::string detail;
};

constexpr Finding::Status last_enumerator(Finding::Status /*any*/) { return Finding::Status::skipped; }

// Thrown by a check that this host cannot make.
class Skip : public Error {
 public:
  using Error::Error;
};

using Report = std::function<void(const Finding&)>;

// Passes if `body` returns, with what it returns as the detail. A limit that cannot be provided is a skip.
void check(const Report& report, const std::string& id, const std::string& title,
           const std::function<std::string()>& body);

class Probe;

// What a group of checks works with.
struct Trial {
  const TestNet* sealed;  // Null on a cluster.
  Launcher& launcher;
  std::string program;  // postern itself, which is also the probe.
  std::function<void()> stop_proxy;
  Report report;
  std::string state_folder{};
  Quotas quotas{};
  bool has_image = false;
  bool probes_are_services = false;
  mutable std::shared_ptr<Probe> shared_probe{};
  std::set<std::string> only{};  // The ids of the checks to make. Empty for all.

  const TestNet& network() const;

  // A sandbox with no rules and the default limits, which checks share, since a Pod is slow to start.
  Probe& plain() const;

  bool wants(const std::string& id) const { return only.empty() || only.contains(id); }

  void check(const std::string& id, const std::string& title, const std::function<std::string()>& body) const {
    if (wants(id)) smoke::check(report, id, title, body);
  }

  // Runs a probe command on the test network's host, in no sandbox, and fails unless it gives `expected`.
  void control(const std::string& order, const std::string& expected) const;
  std::string outside(const std::string& order) const;
};

inline const std::string no_route = "ENETUNREACH";

// Fails the check unless `holds`.
void require(bool holds, const std::string& otherwise);

// From gVisor, and only from there, its own errors for no route and for a read-only file count too.
void require_answer(const std::string& order, const std::string& answer, std::string expected, bool is_from_gvisor);

// Runs `attempt`, and then the control: the decoy must have seen the control and nothing else.
std::string unseen_by(const Trial& trial, const Endpoint& decoy, const std::function<std::string()>& attempt);

// A sandbox that runs the probe.
class Probe {
 public:
  static constexpr std::chrono::seconds answer_time{60};
  static constexpr uint16_t service_port = 8080;

  explicit Probe(const Trial& trial, RunSpec spec = {});

  void tell(const std::string& order) const;
  std::string ask(const std::string& order);

  // Fails the check unless the answer is one of `expected`, which are separated by "|". Returns it.
  std::string expect(const std::string& order, const std::string& expected);

  RunResult wait();
  Sandbox& sandbox() { return *sandbox_; }
  bool is_in_gvisor() const { return sandbox_->evidence().runtime == "runsc"; }
  const Fd& output() const { return streams_.output; }

 private:
  std::unique_ptr<Sandbox> sandbox_;
  Streams streams_;
  std::string unread_;
};

Endpoint proxy_of(Probe& probe);
Address address_of(Probe& probe);  // On its link.

RunSpec allowing(std::vector<std::string> rules);
RunSpec limited_to(const std::function<void(Limits&)>& set);

}  // namespace postern::smoke
