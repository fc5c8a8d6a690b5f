#include "runner/worker/order.hpp"

#include <poll.h>

#include <cerrno>

#include "runner/supervisor/socket.hpp"

namespace postern {
namespace {

constexpr const char* away = "supervisor_unavailable";

}  // namespace

size_t await_any(const std::vector<int>& descriptors, short events, int client_fd, Deadline deadline) {
  std::vector<pollfd> watched{{client_fd, POLLRDHUP, 0}};
  for (const int fd : descriptors) watched.push_back({fd, events, 0});
  while (::poll(watched.data(), watched.size(), poll_timeout(deadline)) < 0) {
    if (errno != EINTR) throw_errno("wait");
  }
  if (watched[0].revents != 0) throw PeerGone{};
  for (size_t i = 1; i < watched.size(); ++i) {
    if (watched[i].revents != 0) return i - 1;
  }
  throw Refusal(away, "the supervisor does not answer");
}

Order::Order(const SupervisorLink& link, const std::string& kind, const std::vector<std::string>& words)
    : channel_(connect_to_supervisor(link.socket)) {
  std::vector<std::string> all{kind, link.own_hash, link.production_only ? "production" : "any"};
  all.insert(all.end(), words.begin(), words.end());
  refusing_as(away, [&] { static_cast<void>(channel_.send(all)); });  // Its end shows in next().
}

Message Order::next(int client_fd, Deadline deadline) const {
  await_any({channel_.fd()}, POLLIN, client_fd, deadline);
  return refusing_as(away, [&] {
    std::optional<Message> answer = channel_.receive(Clock::now() + std::chrono::seconds{30});
    if (!answer) throw Error("the supervisor has stopped");
    if (answer->is("refused")) throw Refusal(answer->word(1), answer->word(2));
    return std::move(*answer);
  });
}

DialService dial_through_supervisor(std::string socket) {
  return [link = SupervisorLink{std::move(socket), "-"}](const std::string& name) {
    return std::move(
        Order{link, "dial", {name}}.next(-1, Clock::now() + std::chrono::seconds{30}).descriptors.at(0));
  };
}

}  // namespace postern
