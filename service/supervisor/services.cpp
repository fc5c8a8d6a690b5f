#include "service/supervisor/services.hpp"

#include "base/error.hpp"
#include "base/hash.hpp"

namespace postern {

RunResult Services::host(const Job& job, Sandbox& sandbox, const RunResult& start, const Channel& worker,
                         const std::function<RunResult(int given_up_fd)>& run_until_exit) {
  const Listed listed{std::make_shared<Service>(sandbox, job.service), to_json(start, job)};
  const std::string digest = sha256(listed.service->name());
  const std::shared_ptr<void> unlisting{nullptr, [&](void* /*nothing*/) {
                                          const std::lock_guard lock{mutex_};
                                          by_id_.erase(job.id);
                                          by_digest_.erase(digest);
                                        }};
  const auto announce = [&] {
    std::unique_lock lock{mutex_};
    by_id_[job.id] = listed;
    by_digest_[digest] = listed.service;
    lock.unlock();
    return worker.send<Answer>(ReadyService{listed.service->name(), true, listed.start});
  };
  ReadyWatch watch{listed.service, {worker.fd()}, announce};
  RunResult result = run_until_exit(watch.given_up_fd());
  if (!watch.end() && !result.error) {
    result.error = listed.service->not_ready(result);
    result.exit_code = 125;
  }
  return result;
}

std::shared_ptr<void> Services::publish(const std::shared_ptr<Service>& service) {
  const std::string digest = sha256(service->name());
  const std::lock_guard lock{mutex_};
  by_digest_[digest] = service;
  return {nullptr, [this, service, digest](void* /*nothing*/) {
            service->close();
            const std::lock_guard again{mutex_};
            by_digest_.erase(digest);
          }};
}

std::optional<ReadyService> Services::probe(const std::string& id) {
  std::unique_lock lock{mutex_};
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return std::nullopt;
  const Listed listed = found->second;
  lock.unlock();
  return ReadyService{listed.service->name(), listed.service->is_live(), listed.start};
}

Fd Services::dial(const std::string& name) {
  std::unique_lock lock{mutex_};
  const auto found = by_digest_.find(sha256(name));
  if (found == by_digest_.end()) throw Refusal(ErrorCode::not_found, "there is no such service");
  const std::shared_ptr<Service> service = found->second;
  lock.unlock();
  return service->dial();
}

}  // namespace postern
