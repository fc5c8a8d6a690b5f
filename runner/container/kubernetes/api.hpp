#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "runner/container/common/engine.hpp"
#include "runner/container/common/engine_api.hpp"
#include "runner/container/kubernetes/kubeconfig.hpp"

namespace postern {

// The Pods of one namespace. A request that is throttled, conflicts or is cut off is tried again, after the pause
// that the server asks for or a growing one.
class ClusterApi final : public ContainerEngine {
 public:
  static constexpr int max_tries = 8;
  static constexpr std::chrono::seconds longest_pause{30};
  static constexpr std::chrono::minutes credentials_time{5};  // Then they are read again, since tokens rotate.

  // Throws a Refusal, `runtime_unavailable`, if there are no credentials.
  ClusterApi(std::string kubeconfig, std::string space);

  // Each throws, in the server's words, on failure. A Service that does not exist is null.
  boost::json::value service(const std::string& space, const std::string& name);
  boost::json::value list_pods(const std::string& query);
  // The target is relative to the namespace's leases. Null if that is not there, has changed, or is forbidden.
  boost::json::value call_leases(HttpRequest request);
  void create_pod(const boost::json::value& pod);

  // Shows `is_done` each state of the Pod, or null once it is gone, until it says so. False at the deadline. A
  // watch that drops or expires is begun anew from a fresh list. `meanwhile` is called often, and may throw.
  bool watch_pod(const std::string& name, Deadline deadline, const std::function<void()>& meanwhile,
                 const std::function<bool(const boost::json::value&)>& is_done);

  Attachment exec(const std::string& pod, const std::string& container, const std::vector<std::string>& command);

  ExitCause exit_cause_of(const std::string& name) override;
  void remove(const std::string& name, bool may_be_running) override;

 private:
  ClusterAccess access(bool must_be_fresh);
  HttpCall send_once(HttpRequest request, bool with_fresh_credentials);
  // With `body`, that is read too, and a connection that breaks within it is tried again like any other.
  HttpCall send(const HttpRequest& request, const std::set<std::string>& tolerated_reasons = {},
                boost::json::value* body = nullptr);

  std::string kubeconfig_;
  std::string pods_;  // The path of the namespace's Pods.
  std::string leases_;
  std::mutex mutex_;
  ClusterAccess access_;
  Deadline stale_at_;
};

// A Pod's status of one of its containers.
const boost::json::value& container_status(const boost::json::value& pod, std::string_view name);

}  // namespace postern
