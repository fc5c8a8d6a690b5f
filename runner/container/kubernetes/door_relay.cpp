#include "runner/container/kubernetes/door_relay.hpp"

#include "net/io/listener.hpp"
#include "net/io/relay.hpp"
#include "runner/inside/protocol/multiplexer.hpp"

namespace postern::door {
namespace {

// During a rollout, a node may for a moment still lead the Service to a proxy that has gone.
Awaitable<Fd> connect_to_proxy(Endpoint proxy) {
  for (const Deadline give_up = Clock::now() + proxy_timeout;;) {
    try {
      Fd socket = co_await async_connect_to(proxy, std::min(give_up, Clock::now() + proxy_timeout / 3));
      co_return socket;
    } catch (const SystemError&) {
      if (Clock::now() >= give_up) throw;
    }
    co_await sleep_until(Clock::now() + std::chrono::milliseconds{200});
  }
}

Awaitable<void> relay_one(std::shared_ptr<StreamPair> pair, Endpoint proxy) {
  Fd upstream = co_await connect_to_proxy(proxy);
  pair->upstream().attach(make_socket(pair->client().executor(), std::move(upstream)));
  pair->upstream().reset_unless_ended();
  co_await pair->relay();
  pair->close_after_relay();
}

}  // namespace

void relay_to_proxy(Fd listener, const Endpoint& proxy, const std::string& grant_line) {
  asio::io_context context{one_io_thread};
  const Executor executor = context.get_executor();
  size_t open = 0;
  const auto accept = [&](Fd client, const Address& /*address*/) {
    const auto pair = std::make_shared<StreamPair>(executor);
    pair->client().attach(make_socket(executor, std::move(client)), grant_line);
    pair->client().reset_unless_ended();  // Also if it never comes to be relayed.
    if (open == Multiplexer::max_calls) return;
    start_coroutine(executor, relay_one(pair, proxy), [&open, pair](const std::exception_ptr& failure) {
      if (failure) pair->cut(Side::upstream);
      --open;
    });
    ++open;
  };
  const Listener accepting{executor, std::move(listener), accept};
  context.run();
}

}  // namespace postern::door
