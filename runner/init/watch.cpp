#include "runner/init/watch.hpp"

#include <sys/ioctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/process.hpp"
#include "runner/init/loopback.hpp"

namespace postern::init {
namespace {

// The workload's wait status, if it was among them. A bounded round, so that no flood of orphans keeps us from
// the channel.
std::optional<int> reap(const Fd& children, pid_t workload) {
  take_signal(children);
  for (int round = 0; round < 256; ++round) {
    int status = 0;
    const pid_t ended = ::waitpid(-1, &status, WNOHANG | __WALL);
    if (ended == workload) return status;
    if (ended <= 0) break;
    static_cast<void>(::raise(SIGCHLD));
  }
  return std::nullopt;
}

void obey(const Channel& channel, pid_t workload, const std::optional<RelayedTerminal>& terminal,
          std::list<Relay>& connections) {
  std::optional<Message> order = channel.receive(no_deadline);
  if (!order) throw Error("Postern is gone");
  const auto number = [&](size_t index) { return static_cast<uint16_t>(order->number(index)); };
  if (order->is("signal")) ::kill(-workload, number(1));
  if (order->is("resize") && terminal) {
    const winsize size{number(1), number(2), 0, 0};
    ::ioctl(terminal->master.get(), TIOCSWINSZ, &size);
    ::kill(-workload, SIGWINCH);  // gVisor's terminals send none.
  }
  if (order->is("dial") && !order->descriptors.empty()) {
    if (Fd service = dial_loopback(number(1)))
      connections.emplace_back(std::move(order->descriptors[0]), std::move(service)).send_first("+", "");
  }
}

}  // namespace

std::vector<std::string> watch_over(pid_t workload, const Channel& channel, const Fd& children, Deadline deadline,
                                    std::optional<RelayedTerminal> terminal) {
  std::list<Relay> connections;
  for (;;) {
    std::vector<Relay*> relays;
    if (terminal) relays.push_back(&terminal->relay);
    for (Relay& connection : connections) relays.push_back(&connection);
    std::vector<pollfd> watched{{channel.fd(), POLLIN, 0}, {children.get(), POLLIN, 0}};
    for (const Relay* relay : relays) {
      for (const pollfd& event : relay->wanted()) watched.push_back(event);
    }
    if (::poll(watched.data(), watched.size(), poll_timeout(deadline)) < 0 && errno != EINTR) throw_errno("wait");
    if (Clock::now() >= deadline) return {"timeout"};

    for (size_t i = 0; i < relays.size(); ++i) {
      if ((watched[2 * i + 2].revents | watched[2 * i + 3].revents) != 0) relays[i]->step();
    }
    connections.remove_if([](const Relay& connection) { return connection.is_done(); });
    if (watched[0].revents != 0) obey(channel, workload, terminal, connections);
    if (const std::optional<int> status = watched[1].revents != 0 ? reap(children, workload) : std::nullopt) {
      if (terminal) {
        ::kill(-1, SIGKILL);  // So that its output comes to an end.
        while (!terminal->relay.is_done() && terminal->relay.await(Clock::now() + std::chrono::seconds{1}))
          terminal->relay.step();
      }
      return {"ended", std::to_string(*status)};
    }
  }
}

}  // namespace postern::init
