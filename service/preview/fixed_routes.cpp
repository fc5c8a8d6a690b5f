#include "service/preview/fixed_routes.hpp"

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "net/io/slow_jobs.hpp"
#include "net/io/socket.hpp"
#include "net/sockets/connect.hpp"
#include "service/preview/route.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds connect_timeout{10};

struct FixedRoutes {
  std::vector<FixedRoute> routes;
  SlowJobs lookups{};
};

Awaitable<Fd> connect_to_service(SlowJobs& lookups, std::string host, uint16_t port) {
  const Deadline deadline = Clock::now() + connect_timeout;
  std::function<std::vector<Address>()> resolve = [host] { return resolve_host(host); };
  const std::vector<Address> addresses = co_await await_result(lookups, host, std::move(resolve));
  for (size_t i = 0;; ++i) {
    const bool is_last = i + 1 == addresses.size();
    const Endpoint endpoint{addresses.at(i), port};
    const Deadline give_up = is_last ? deadline : Clock::now() + (deadline - Clock::now()) / 2;
    try {
      Fd stream = co_await async_connect_to(endpoint, give_up);
      co_return stream;
    } catch (const SystemError&) {
      if (is_last) throw;
    }
  }
}

Awaitable<Fd> dial_fixed_route(std::shared_ptr<FixedRoutes> fixed, std::string name) {
  for (const FixedRoute& route : fixed->routes) {
    const bool is_any = route.name == "*";
    if (!is_any && sha256(route.name) != sha256(name)) continue;
    std::string host = is_any ? name + route.host.substr(1) : route.host;
    try {
      Fd stream = co_await connect_to_service(fixed->lookups, std::move(host), route.port);
      co_return stream;
    } catch (const SystemError& error) {
      if (!is_any || error.number() != ENOENT)
        throw Refusal(ErrorCode::service_unreachable, "the service does not answer");
    }
  }
  throw Refusal(ErrorCode::not_found, "there is no such service");
}

}  // namespace

FixedRoute parse_fixed_route(const std::string& text) {
  std::string_view rest = trim(text);
  FixedRoute route{lower(take_until(rest, '=')), {}};
  const size_t colon = rest.rfind(':');
  route.host = rest.substr(0, colon);
  if (colon != std::string_view::npos) route.port = parse_number<uint16_t>(rest.substr(colon + 1)).value_or(0);
  if (route.host.starts_with('[') && route.host.ends_with(']'))
    route.host = route.host.substr(1, route.host.size() - 2);
  if (route.port == 0 || route.host.empty()) throw Error("write NAME=HOST:PORT");
  if (route.name == "*" ? !route.host.starts_with("*.") : !is_service_name(route.name))
    throw Error(
        "the name must be 32 hexadecimal digits, as `openssl rand -hex 16` prints, or * with a host of *.DOMAIN");
  return route;
}

Dialer dial_fixed_routes(std::vector<FixedRoute> routes) {
  const auto fixed = std::make_shared<FixedRoutes>();
  fixed->routes = std::move(routes);
  return std::bind_front(dial_fixed_route, fixed);
}

}  // namespace postern
