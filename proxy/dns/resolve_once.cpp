#include "proxy/dns/resolve_once.hpp"

#include "proxy/dns/resolver.hpp"

namespace postern {

Resolved resolve_once(const Admitted& admitted, const std::vector<Endpoint>& servers) {
  asio::io_context loop{1};
  Resolver resolver{loop, servers};
  const Resolution resolution = resolver.resolve(admitted, nullptr);
  const Deadline deadline = Clock::now() + ProxyLimits{}.connect_time;
  while (!*resolution && loop.run_one_until(deadline) > 0) {
  }
  return resolution->value_or(Resolved{{}, Reason::dns_timeout});
}

}  // namespace postern
