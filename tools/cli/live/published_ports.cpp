#include "tools/cli/live/published_ports.hpp"

#include <netinet/in.h>

#include <list>
#include <thread>

#include "base/failure_text.hpp"
#include "base/tcp.hpp"
#include "net/io/end_mark_layer.hpp"
#include "net/io/listener.hpp"
#include "net/io/relay.hpp"
#include "net/io/slow_jobs.hpp"
#include "net/sockets/listen.hpp"
#include "tools/cli/options/command.hpp"

namespace postern {
namespace {

class Forwarder {
 public:
  Forwarder(std::vector<std::pair<Fd, uint16_t>> sockets, Sandbox& sandbox) : sandbox_(sandbox) {
    for (auto& [socket, port] : sockets) {
      listeners_.emplace_back(
          context_.get_executor(), std::move(socket),
          [this, port = port](Fd client, const Address& /*loopback*/) { accept(std::move(client), port); });
    }
    thread_ = std::thread{[this] {
      try {
        context_.run();
      } catch (const std::exception& error) {
        say(std::string("--publish has stopped: ") + failure_text(error));
      }
    }};
  }
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;

  // The last bytes of a workload that has ended get a moment to pass.
  ~Forwarder() {
    for (const Deadline deadline = Clock::now() + std::chrono::seconds{1};
         connections_ > 0 && Clock::now() < deadline;)
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
    context_.stop();
    thread_.join();
  }

 private:
  void accept(Fd client, uint16_t port) {
    if (connections_ == PublishedPorts::max_connections) return set_reset_on_close(client, true);
    const auto pair = std::make_shared<StreamPair>(context_.get_executor());
    pair->client().attach(make_socket(context_.get_executor(), std::move(client)));
    ++connections_;
    start_coroutine(context_.get_executor(), pass_on(pair, port), [this, pair](const std::exception_ptr& failure) {
      if (failure) pair->client().reset();
      --connections_;
    });
  }

  Awaitable<void> pass_on(std::shared_ptr<StreamPair> pair, uint16_t port) {
    std::function<Fd()> dial = [this, port] { return sandbox_.connect(port); };
    Fd inside = co_await await_result(dialers_, std::to_string(port), std::move(dial));
    const bool is_carried_by_init = !is_tcp(inside);
    if (!is_carried_by_init) send_without_delay(inside.get());
    pair->upstream().attach(make_socket(context_.get_executor(), std::move(inside)));
    if (is_carried_by_init) use_end_marks(pair->upstream());
    co_await pair->relay();
    pair->close_after_relay();
  }

  Sandbox& sandbox_;
  std::atomic<size_t> connections_ = 0;
  asio::io_context context_{one_io_thread};
  SlowJobs dialers_;
  std::list<Listener> listeners_;
  std::thread thread_;
};

}  // namespace

PublishedPorts::PublishedPorts(const std::map<uint16_t, uint16_t>& ports) {
  if (ports.size() > max_ports) throw Error("--publish is given more than 64 times");
  for (const auto& [host, inside] : ports) {
    try {
      listeners_.emplace_back(listen_at_own_port({Address::v4(INADDR_LOOPBACK), host}), inside);
    } catch (const Error& error) {
      throw Error("--publish: " + std::string(error.what()) +
                  "; for another port of the host, write HOST:" + std::to_string(inside));
    }
    try {
      listeners_.emplace_back(listen_at_own_port({parse_address("::1").value(), host}), inside);
    } catch (const Error&) {
      // A client that tries ::1 for "localhost" goes on to 127.0.0.1.
    }
  }
}

std::shared_ptr<void> PublishedPorts::lead_to(Sandbox& sandbox) {
  return listeners_.empty() ? nullptr : std::make_shared<Forwarder>(std::move(listeners_), sandbox);
}

}  // namespace postern
