#include "runner/preview/router.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <deque>
#include <memory>

#include "base/threads.hpp"
#include "proxy/http/reply.hpp"
#include "proxy/io/listen.hpp"
#include "runner/worker/order.hpp"

namespace postern {

void route_previews(const Fd& listener, const DialService& dial) {
  Threads threads{max_visitors};
  std::deque<Fd> turned_away;  // Closed late, since closing with input unread would reset the connection.
  for (;;) {
    wait_readable(listener.get(), no_deadline);
    std::optional<Accepted> accepted = accept_from(listener);
    if (!accepted) continue;
    const auto visitor = std::make_shared<Fd>(std::move(accepted->socket));
    const int on = 1;
    ::setsockopt(visitor->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (threads.start([visitor, from = accepted->peer, &dial] { serve_visitor(std::move(*visitor), from, dial); }))
      continue;
    static_cast<void>(write_all(visitor->get(), Reply{503, "the router has too many visitors\n"}.to_bytes(false)));
    ::shutdown(visitor->get(), SHUT_WR);
    turned_away.push_back(std::move(*visitor));
    if (turned_away.size() > 256) turned_away.pop_front();
  }
}

DialService dial_through_supervisor(std::string socket) {
  return [link = SupervisorLink{std::move(socket), "-"}](const std::string& name) {
    return std::move(
        Order{link, "dial", {name}}.next(-1, Clock::now() + std::chrono::seconds{30}).descriptors.at(0));
  };
}

}  // namespace postern
