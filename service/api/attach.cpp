#include <sys/socket.h>

#include "net/http/websocket.hpp"
#include "service/api/live_run.hpp"
#include "service/api/routes.hpp"

namespace postern {
namespace {

constexpr size_t max_message_bytes = size_t{1} << 20;
constexpr std::chrono::seconds close_timeout{5};

// One coroutine sends the run's events, and another takes the caller's messages.
class Attachment {
 public:
  explicit Attachment(const Call& call) : call_(call), stream_(call.exchange.stream()) {}

  Awaitable<void> serve() {
    const EventSink sink{std::bind_front(&Attachment::accept, this), std::bind_front(&Attachment::send, this)};
    std::exception_ptr failure;
    try {
      co_await send_output_events(call_, true, sink);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    if (is_reading_) {
      stream_.set_deadline(Clock::now() + close_timeout);
      co_await stream_.end_sending();
      hang_up();
    }
    while (is_reading_) co_await reader_ended_.wait();
    if (!has_client_left_) rethrow_if_failed(failure);
  }

 private:
  Awaitable<void> accept() {
    stream_.set_deadline(Clock::now() + Exchange::stall_timeout);
    const bool is_open = co_await accept_websocket(stream_, call_.exchange.request(), max_message_bytes);
    if (!is_open) throw PeerGone{};
    call_.exchange.note_upgrade();
    is_reading_ = true;
    start_coroutine(stream_.executor(), take_messages(), [this](const std::exception_ptr& /*failure*/) {
      is_reading_ = false;
      has_client_left_ = true;
      hang_up();
      reader_ended_.notify();
    });
  }

  // It ends every wait of both coroutines.
  void hang_up() {
    stream_.interrupt();
    ::shutdown(stream_.socket().native_handle(), SHUT_RDWR);
  }

  Awaitable<void> send(std::string_view line) {
    const Semaphore::Lease turn = co_await turn_to_send_.take(1, no_deadline);
    stream_.set_deadline(Clock::now() + Exchange::stall_timeout);
    const Io io = co_await stream_.write(line);
    if (io != Io::ok) throw PeerGone{};
    stream_.set_deadline(no_deadline);
    co_await yield();
  }

  Awaitable<void> take_messages() {
    for (;;) {
      const Io io = co_await stream_.fill();
      if (io != Io::ok) co_return;
      std::string complaint;
      try {
        RunControl control = read_run_control(parse_json(stream_.take_buffered()));
        co_await control_run(call_, call_.name, std::move(control));
      } catch (const Refusal& refusal) {
        if (refusal.code() == ErrorCode::bad_request) complaint = error_event("rejected", refusal);
        // If the run has ended, its result is on its way. Otherwise some input would be missing.
        if (refusal.code() != ErrorCode::bad_request && refusal.code() != ErrorCode::not_found) throw;
      }
      if (!complaint.empty()) co_await send(complaint);
    }
  }

  const Call& call_;
  Stream& stream_;
  Semaphore turn_to_send_{stream_.executor(), 1};
  Condition reader_ended_{stream_.executor()};
  bool is_reading_ = false;
  bool has_client_left_ = false;
};

}  // namespace

Awaitable<void> attach_to_run(const Call& call) {
  if (!asks_for_websocket(call.exchange.request()))
    throw Refusal(ErrorCode::bad_request, "this route is a WebSocket; to read the output over HTTP, use /output");
  Attachment attachment{call};
  co_await attachment.serve();
}

}  // namespace postern
