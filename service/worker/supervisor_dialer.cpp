#include "service/worker/supervisor_dialer.hpp"

#include <map>

namespace postern {
namespace {

constexpr size_t max_dials = 256;
constexpr size_t max_dials_per_service = 4;
constexpr std::chrono::seconds dial_timeout{30};  // For a turn, and again for the answer.

struct DialQueue {
  const SupervisorLink& link;
  const std::optional<RouterProcess>& router;
  Semaphore all{link.executor, max_dials};
  std::map<std::string, std::weak_ptr<Semaphore>> by_service{};
};

std::shared_ptr<Semaphore> turns_of(const std::shared_ptr<DialQueue>& queue, const std::string& name) {
  if (std::shared_ptr<Semaphore> known = queue->by_service[name].lock()) return known;
  std::shared_ptr<Semaphore> turns{new Semaphore{queue->link.executor, max_dials_per_service},
                                   [queue, name](const Semaphore* unused) {
                                     queue->by_service.erase(name);
                                     delete unused;
                                   }};
  queue->by_service[name] = turns;
  return turns;
}

Awaitable<Fd> dial_in_turn(std::shared_ptr<DialQueue> queue, std::string name) {
  Order::Request request = DialService{name, queue->router.value().confinement()};
  const Deadline deadline = Clock::now() + dial_timeout;
  const std::shared_ptr<Semaphore> turns = turns_of(queue, name);
  const Semaphore::Lease services_turn = co_await turns->take(1, deadline);
  Semaphore::Lease turn;
  if (services_turn) turn = co_await queue->all.take(1, deadline);
  if (!turn) throw Refusal(ErrorCode::service_unreachable, "the service does not take connections fast enough");
  SupervisorAnswer answer = co_await ask_supervisor(queue->link, std::move(request), dial_timeout);
  co_return expect<ServiceStream>(std::move(answer.content)).stream;
}

}  // namespace

Dialer dial_through_supervisor(const SupervisorLink& link, const std::optional<RouterProcess>& router) {
  return std::bind_front(dial_in_turn, std::make_shared<DialQueue>(DialQueue{link, router}));
}

}  // namespace postern
