#include "proxy/dns/resolve_once.hpp"

#include "proxy/dns/resolver.hpp"

namespace postern {

namespace {

Task<void> await_answer(Resolver::Asker asker, std::shared_ptr<Wakeup> wakeup) {
  const Deadline deadline = Clock::now() + ProxyLimits{}.connect_time;
  while (!*asker.answer && Clock::now() < deadline) co_await wakeup->wait(deadline);
  asker.loop.stop();
}

}  // namespace

Resolved resolve_once(const Admitted& admitted, const std::vector<Endpoint>& servers) {
  Loop loop;
  Resolver resolver{loop, servers};
  const auto wakeup = std::make_shared<Wakeup>(loop);
  Resolver::Asker asker{loop, wakeup};
  if (std::optional<Resolved> known = resolver.resolve(admitted, asker)) return std::move(*known);
  loop.start(await_answer(asker, wakeup), end_loop_on_failure);
  loop.run();
  return asker.answer->value_or(Resolved{{}, Reason::dns_timeout});
}

}  // namespace postern
