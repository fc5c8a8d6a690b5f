#include "proxy/request/dial.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <list>

#include "deny/socket_address.hpp"
#include "net/sockets/listen.hpp"

namespace postern {
namespace {

constexpr std::chrono::milliseconds attempt_delay{250};
constexpr size_t max_attempts_at_once = 4;

struct Attempt {
  Socket socket;
  Vetted upstream;
  std::weak_ptr<void> watch{};  // It lives as long as a wait is pending.
};

std::list<Vetted> alternate_families(const std::vector<Vetted>& candidates) {
  std::list<Vetted> v4;
  std::list<Vetted> v6;
  for (const Vetted& candidate : candidates) (candidate.endpoint().address.is_v4() ? v4 : v6).push_back(candidate);
  std::list<Vetted> order;
  while (!v4.empty() || !v6.empty()) {
    if (!v6.empty()) order.splice(order.end(), v6, v6.begin());
    if (!v4.empty()) order.splice(order.end(), v4, v4.begin());
  }
  return order;
}

bool caller_speaks_first(uint16_t port) { return port == 80 || port == 443; }

// Starts connecting, or asks how it has gone: 0, EINPROGRESS, or the error.
int try_connect(int socket, const Vetted& upstream) {
  const SocketAddress address{upstream.endpoint()};
  if (::connect(socket, address.get(), address.size()) == 0 || errno == EISCONN) return 0;
  return errno == EALREADY ? EINPROGRESS : errno;
}

class Race {
 public:
  Race(const Executor& executor, const std::vector<Vetted>& candidates)
      : executor_(executor), waiting_(alternate_families(candidates)) {}

  // Does all that can be done now. True once there is a winner, or can be none.
  bool advance() {
    for (;;) {
      if (look_for_winner()) return true;
      if (waiting_.empty()) return attempts_.empty();
      if (!attempts_.empty() && Clock::now() < next_start_) return false;
      start_next();
    }
  }

  // A wait may end too early, on an event of a socket that has just been closed, so each is begun again.
  void notify_on_progress(const std::shared_ptr<Condition>& changed) {
    for (Attempt& attempt : attempts_) {
      if (!attempt.watch.expired()) continue;
      auto watch = std::make_shared<char>();
      attempt.watch = watch;
      attempt.socket.async_wait(Socket::wait_write, [changed, watch = std::move(watch)](
                                                        const boost::system::error_code& /*error*/) mutable {
        watch.reset();
        changed->notify();
      });
    }
  }

  Deadline next_start() const { return waiting_.empty() ? no_deadline : next_start_; }
  Dialed take_result() { return std::move(result_); }

 private:
  void start_next() {
    const Vetted upstream = waiting_.front();
    waiting_.pop_front();
    result_.address = upstream.endpoint().address;
    // A socket that Asio has opened itself is closed with one system call less. The proxy executes nothing, so it
    // needs no close-on-exec.
    Socket socket{executor_};
    boost::system::error_code error;
    socket.open(upstream.endpoint().address.is_v4() ? asio::ip::tcp::v4() : asio::ip::tcp::v6(), error);
    if (!error) socket.non_blocking(true, error);
    if (!error && caller_speaks_first(upstream.endpoint().port))
      end_handshake_with_first_bytes(socket.native_handle());
    if (!error && upstream.is_host_port() &&
        !mark_as_host_port_connection(socket.native_handle(), upstream.endpoint().address.is_v4()))
      error.assign(errno, boost::system::system_category());
    const int status = error ? error.value() : try_connect(socket.native_handle(), upstream);
    if (status != 0 && status != EINPROGRESS) {
      result_.error = status;
      return;
    }
    send_without_delay(socket.native_handle());
    if (attempts_.size() == max_attempts_at_once) attempts_.pop_front();
    attempts_.push_back({std::move(socket), upstream});
    next_start_ = Clock::now() + attempt_delay;
  }

  bool look_for_winner() {
    for (auto attempt = attempts_.begin(); attempt != attempts_.end();) {
      const int status = try_connect(attempt->socket.native_handle(), attempt->upstream);
      if (status == EINPROGRESS) {
        ++attempt;
        continue;
      }
      result_.address = attempt->upstream.endpoint().address;
      result_.error = status;
      if (status == 0) {
        result_.socket = std::move(attempt->socket);
        return true;
      }
      attempt = attempts_.erase(attempt);
      next_start_ = {};
    }
    return false;
  }

  Executor executor_;
  std::list<Vetted> waiting_;
  std::list<Attempt> attempts_;
  Deadline next_start_;
  Dialed result_;
};

}  // namespace

Awaitable<Dialed> dial(Executor executor, std::vector<Vetted> candidates, std::shared_ptr<Condition> changed,
                       std::function<bool()> give_up) {
  Race race{executor, candidates};
  while (!give_up() && !race.advance()) {
    race.notify_on_progress(changed);
    co_await changed->wait(race.next_start());
  }
  co_return race.take_result();
}

}  // namespace postern
