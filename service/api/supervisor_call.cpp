#include "service/api/supervisor_call.hpp"

#include "net/http/exchange.hpp"
#include "service/protocol/socket.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds step_timeout{30};  // To be accepted, and for each piece of output.

[[noreturn]] void throw_unavailable(const std::string& why) {
  throw Refusal(ErrorCode::supervisor_unavailable, why);
}

}  // namespace

SupervisorCall::SupervisorCall(const SupervisorLink& link, Order::Request request)
    : link_(link),
      unsent_(Order{link.own_hash, link.production_only, std::move(request)}),
      timeout_(link.executor, [this] {
        has_timed_out_ = true;
        close();
      }) {}

void SupervisorCall::close() {
  if (channel_) channel_->close();
}

void SupervisorCall::watch(Stream& client) {
  watch_.emplace(client, [this] {
    client_is_gone_ = true;
    close();
  });
}

Awaitable<void> SupervisorCall::send_order() {
  std::optional<Channel> channel;
  for (const Deadline give_up = Clock::now() + step_timeout;
       !(channel = try_to_connect_to_supervisor(link_.socket));) {
    if (Clock::now() > give_up) throw_unavailable("the supervisor does not answer");
    co_await sleep_until(Clock::now() + 10ms);
  }
  if (client_is_gone_) throw PeerGone{};
  channel_.emplace(link_.executor, std::move(*channel));
  Awaitable<bool> sending = channel_->send<Order>(*unsent_);
  unsent_.reset();
  timeout_.set(Clock::now() + step_timeout);
  co_await std::move(sending);  // A failure shows when the answer is read.
}

Awaitable<Answer> SupervisorCall::receive(Deadline deadline) {
  timeout_.set(deadline);
  std::optional<Answer> answer = co_await channel_->receive<Answer>();
  timeout_.set(no_deadline);
  if (client_is_gone_) throw PeerGone{};
  if (!answer) throw_unavailable(has_timed_out_ ? "the supervisor does not answer" : "the supervisor has stopped");
  if (const auto* failed = std::get_if<Failed>(&*answer)) failed->raise();
  co_return std::move(*answer);
}

Awaitable<SupervisorAnswer> SupervisorCall::receive_large_record(OutputSizes sizes) {
  Semaphore::Lease memory =
      co_await link_.output_memory.take(sizes.output + sizes.errors, Clock::now() + output_wait_time);
  if (!memory)
    throw Refusal(ErrorCode::overloaded,
                  "the run has ended, but the worker has no room for its output while other callers read theirs");
  std::string output;
  std::string errors;
  output.reserve(sizes.output);
  errors.reserve(sizes.errors);
  for (;;) {
    Answer next = co_await receive(Clock::now() + step_timeout);
    if (const auto* piece = std::get_if<OutputPiece>(&next)) {
      (piece->is_errors ? errors : output) += piece->bytes;
      continue;
    }
    auto record = expect<Record>(std::move(next));
    record.output = std::move(output);
    record.errors = std::move(errors);
    SupervisorAnswer whole{std::move(record), std::move(memory)};
    co_return whole;
  }
}

Awaitable<SupervisorAnswer> SupervisorCall::next(Deadline deadline) {
  SupervisorAnswer answer;
  try {
    if (unsent_) co_await send_order();
    answer.content = co_await receive(deadline);
    if (const auto* sizes = std::get_if<OutputSizes>(&answer.content))
      answer = co_await receive_large_record(*sizes);
  } catch (const Refusal&) {
    throw;
  } catch (const Error& error) {
    throw_unavailable(error.what());
  }
  co_return answer;
}

Awaitable<SupervisorAnswer> ask_supervisor(const SupervisorLink& link, Order::Request request,
                                           Clock::duration timeout) {
  SupervisorCall call{link, std::move(request)};
  SupervisorAnswer answer = co_await call.next(Clock::now() + timeout);
  co_return answer;
}

}  // namespace postern
