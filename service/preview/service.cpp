#include "service/preview/service.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>

#include "base/error.hpp"
#include "base/relay.hpp"
#include "base/text.hpp"

namespace postern {

void plan_service(RunSpec& run, const ServiceSpec& service) {
  if (service.port < 1024)
    throw Refusal(ErrorCode::bad_request, "port: must be 1024 or more, since a workload has no privilege");
  const std::string port = std::to_string(service.port);
  if (run.process.environment.emplace("PORT", port).first->second != port)
    throw Refusal(ErrorCode::bad_request, "env: PORT is set, and is not the service's port");
}

Service::Service(Sandbox& sandbox, const ServiceSpec& spec)
    : sandbox_(&sandbox),
      spec_(spec),
      name_(random_id() + random_id()),
      closed_(make_event()),
      port_finder_(sandbox.observe()) {}

Fd Service::dial() {
  const std::shared_lock lock{mutex_};
  try {
    if (sandbox_ != nullptr) return sandbox_->connect(spec_.port);
  } catch (const Error&) {
    // The cause would tell a visitor nothing more.
  }
  throw Refusal(ErrorCode::service_unreachable, fmt::format("the service does not listen on port {}", spec_.port));
}

void Service::close() {
  ::eventfd_write(closed_.get(), 1);
  const std::lock_guard lock{mutex_};
  sandbox_ = nullptr;
}

// Waits for `fd` or the deadline. False if there is no point in going on.
bool Service::await(int fd, const std::vector<int>& stops, Deadline deadline) const {
  std::vector<pollfd> watched{{fd, POLLIN, 0}, {closed_.get(), POLLIN, 0}};
  for (const int stop : stops) watched.push_back({stop, POLLIN, 0});
  ::poll(watched.data(), watched.size(), poll_timeout(deadline));
  return std::none_of(watched.begin() + 1, watched.end(), [](const pollfd& stop) { return stop.revents != 0; });
}

bool Service::answers(Deadline deadline, const std::vector<int>& stops) {
  Fd stream;
  try {
    stream = dial();
  } catch (const Refusal&) {
    return false;
  }
  const std::string request = fmt::format(
      "GET / HTTP/1.1\r\nHost: localhost:{}\r\nUser-Agent: postern-probe\r\nConnection: close\r\n\r\n", spec_.port);
  if (!write_all(stream.get(), request)) return false;
  constexpr std::string_view greeting = "HTTP/1.";
  std::string answer;
  while (answer.size() < greeting.size()) {
    if (!await(stream.get(), stops, deadline) || !read_some(stream.get(), answer, Clock::now())) return false;
  }
  read_up_to(stream.get(), 1 << 20, Clock::now() + std::chrono::milliseconds{50});  // Servers log an early hangup.
  end_in_order(stream);
  return answer.starts_with(greeting);
}

// A listener is told of when it is seen for the second time, since many last only a moment.
void Service::look_for_listeners(const Warn& warn) {
  std::shared_lock lock{mutex_};
  if (sandbox_ == nullptr) return;
  const std::set<uint16_t> ports = port_finder_.find(*sandbox_);
  lock.unlock();
  if (ports.empty()) return;  // What was last seen may explain a run that is ending.
  std::erase_if(listeners_, [&](const auto& listener) { return !ports.contains(listener.first); });
  bool has_changed = false;
  for (const uint16_t port : ports) {
    const auto [listener, is_new] = listeners_.try_emplace(port);
    if (!is_new) has_changed |= !std::exchange(listener->second, true);
  }
  if (!has_changed || ports.contains(spec_.port) || !warn || warnings_left_ == 0) return;
  --warnings_left_;
  warn(describe_listeners());
}

std::string Service::describe_listeners() const {
  if (listeners_.contains(spec_.port)) return "it listens there, but not on loopback, or gives no HTTP response";
  std::vector<std::string> ports;
  for (const auto& listener : listeners_) ports.push_back(std::to_string(listener.first));
  return fmt::format("the server listens on {}, not on {}", join(ports, " and "), spec_.port);
}

bool Service::await_ready(const std::vector<int>& stops, const Warn& warn) {
  const Deadline deadline = Clock::now() + spec_.ready_time;
  constexpr std::chrono::milliseconds look_interval{250};
  for (Deadline next_look = Clock::now() + look_interval; !answers(deadline, stops);) {
    if (Clock::now() >= next_look) {
      look_for_listeners(warn);
      next_look = Clock::now() + look_interval;
    }
    if (Clock::now() >= deadline || !await(-1, stops, Clock::now() + std::chrono::milliseconds{25})) return false;
  }
  return true;
}

Failure Service::not_ready(const RunResult& result) const {
  std::string cause =
      fmt::format("it was stopped after {:.1f} s", static_cast<double>(result.duration.count()) / 1000);
  if (result.outcome != Outcome::cancelled)
    cause = fmt::format("it ended as {}, with status {}", token(result.outcome), result.exit_code);
  if (!listeners_.empty()) {
    cause += "; " + describe_listeners();
  } else if (result.outcome == Outcome::cancelled) {
    cause += "; is that its port, and did it need longer to be ready?";
  }
  return {ErrorCode::service_not_ready,
          fmt::format("the service never answered HTTP on port {}: {}", spec_.port, cause)};
}

ReadyWatch::ReadyWatch(std::shared_ptr<Service> service, std::vector<int> stops, std::function<bool()> announce,
                       Service::Warn warn)
    : service_(std::move(service)), given_up_(make_event()) {
  waiter_ = std::thread{[this, stops = std::move(stops), announce = std::move(announce), warn = std::move(warn)] {
    try {
      was_ready_ = service_->await_ready(stops, warn) && announce();
    } catch (const std::exception&) {
      // Nobody knows of it, so it is torn down.
    }
    if (!was_ready_) ::eventfd_write(given_up_.get(), 1);
  }};
}

bool ReadyWatch::end() {
  service_->close();
  if (waiter_.joinable()) waiter_.join();
  return was_ready_;
}

}  // namespace postern
