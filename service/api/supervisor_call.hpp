#pragma once

#include "net/io/async_channel.hpp"
#include "net/io/hang_up_watch.hpp"
#include "service/protocol/messages.hpp"

namespace postern {

// The output that the worker holds for all its callers, beside a piece for each.
inline constexpr size_t max_held_output_bytes = size_t{128} << 20;
inline constexpr std::chrono::seconds supervisor_timeout{60};  // For an order that waits for no run.

// How this process reaches its supervisor.
struct SupervisorLink {
  Executor executor;
  std::string socket;
  std::string own_hash{};
  bool production_only = false;  // Since it listens beyond loopback.
  Semaphore output_memory{executor, max_held_output_bytes};
};

struct SupervisorAnswer {
  Answer content;
  Semaphore::Lease memory{};  // Keep it for as long as the output of a Record.
};

// One order to the supervisor, on a connection of its own. Destroying it cancels a run that is not detached.
class SupervisorCall {
 public:
  SupervisorCall(const SupervisorLink& link, Order::Request request);
  SupervisorCall(const SupervisorCall&) = delete;
  SupervisorCall& operator=(const SupervisorCall&) = delete;

  // While a client is watched, the order is cancelled as soon as it hangs up, and next() then throws PeerGone.
  void watch(Stream& client);
  void stop_watching() { watch_.reset(); }

  // The next answer. The first call sends the order. Throws the supervisor's Refusal, or `supervisor_unavailable`.
  Awaitable<SupervisorAnswer> next(Deadline deadline = no_deadline);

 private:
  Awaitable<void> send_order();
  Awaitable<Answer> receive(Deadline deadline);
  Awaitable<SupervisorAnswer> receive_large_record(OutputSizes sizes);
  void close();

  const SupervisorLink& link_;
  std::optional<Order> unsent_;
  std::optional<AsyncChannel> channel_;
  std::optional<HangUpWatch> watch_;
  Alarm timeout_;
  bool client_is_gone_ = false;
  bool has_timed_out_ = false;
};

// An order that has one answer.
Awaitable<SupervisorAnswer> ask_supervisor(const SupervisorLink& link, Order::Request request,
                                           Clock::duration timeout = supervisor_timeout);

}  // namespace postern
