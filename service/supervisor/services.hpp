#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/channel.hpp"
#include "service/preview/service.hpp"
#include "service/protocol/messages.hpp"

namespace postern {

// The services that are ready. Any thread may call this.
class Services {
 public:
  // Runs a service to its end, as capture does, and lists it while it is ready. `worker` is told when it is.
  // If it never is, the result has the error.
  RunResult host(const Job& job, Sandbox& sandbox, const RunResult& start, const Channel& worker,
                 const std::function<RunResult(int given_up_fd)>& run_until_exit);

  // Lets the routers reach a port of a session. When the result goes, the service is closed.
  std::shared_ptr<void> publish(const std::shared_ptr<Service>& service);

  // Nothing unless the service with this id is listed.
  std::optional<ReadyService> probe(const std::string& id);

  // Throws a Refusal unless a listed service has this name and takes the connection.
  Fd dial(const std::string& name);

 private:
  struct Listed {
    std::shared_ptr<Service> service;
    std::string start;  // The result so far, as JSON.
  };

  std::mutex mutex_;
  std::map<std::string, Listed> by_id_;
  std::map<std::string, std::shared_ptr<Service>>
      by_digest_;  // Of the name, so that timing reveals nothing about it.
};

}  // namespace postern
