#pragma once

#include <condition_variable>
#include <thread>

#include "base/text.hpp"
#include "runner/container/kubernetes/api.hpp"

namespace postern {

// A launcher's sign of life in the cluster, and the owner of its Pods. Each launcher deletes the leases that are no
// longer renewed, and the cluster then deletes their Pods. Any thread may call it.
class Lease {
 public:
  static constexpr std::chrono::seconds duration{120};
  static constexpr std::chrono::seconds interval{20};

  explicit Lease(ClusterApi& api) : api_(api) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Starts the thread that renews it and deletes the others, unless that runs.
  void start();

  // A Pod's ownerReferences. They are empty under a role that has no right to leases.
  boost::json::array owner_references();

 private:
  boost::json::value renew();
  void delete_expired(const boost::json::value& own);
  void keep();

  ClusterApi& api_;
  std::string name_ = "postern-" + random_id();
  std::mutex mutex_;
  std::condition_variable ending_;
  bool is_ending_ = false;
  std::string uid_;  // Empty while there is none.
  std::thread keeper_;
};

}  // namespace postern
