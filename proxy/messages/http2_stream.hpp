#pragma once

#include <deque>

#include "proxy/messages/http2_connection.hpp"

namespace postern {

// What a connection and the user of one of its streams share. Either may outlast the other.
struct Http2StreamState {
  explicit Http2StreamState(const Executor& executor) : changed(executor) {}

  // Ends it on our side.
  void close(Part::Fault fault);

  int32_t id = 0;
  Condition changed;
  std::function<void()> on_cancel;
  bool is_closed = false;
  Part::Fault fault = Part::Fault::none;

  MessageHead arriving;  // The block of fields that is being read.
  size_t arriving_bytes = 0;
  std::deque<Part> incoming;
  bool has_final_head = false;
  bool has_received_all = false;
  bool is_abandoned = false;  // What else comes is dropped.

  std::string outgoing;
  size_t outgoing_sent = 0;
  MessageFields outgoing_trailers;
  bool is_outgoing_last = false;
  bool has_sent_all = false;
};

class Http2Stream final : public MessageStream {
 public:
  Http2Stream(std::shared_ptr<Http2Connection> connection, std::shared_ptr<Http2StreamState> state);
  ~Http2Stream() override;

  Awaitable<Part> read() override;
  Awaitable<bool> write(const Part& part) override;
  void interrupt() override;
  void resume() override { is_interrupted_ = false; }
  void on_cancel(std::function<void()> action) override { state_->on_cancel = std::move(action); }
  void decline(Part::Fault why) override { declined_for_ = why; }

 private:
  bool submit_head(const Part& part, bool has_body);
  void note_read(size_t bytes);

  std::shared_ptr<Http2Connection> connection_;
  std::shared_ptr<Http2StreamState> state_;
  std::shared_ptr<void> wide_window_;
  uint64_t bytes_read_ = 0;
  bool wants_only_head_ = false;
  bool is_interrupted_ = false;
  Part::Fault declined_for_ = Part::Fault::none;
};

}  // namespace postern
