#pragma once

#include <map>
#include <memory>

#include "net/io/stream.hpp"
#include "proxy/messages/message.hpp"

struct nghttp2_session;

namespace postern {

struct StreamSettings {
  size_t max_head_bytes = 0;
  // Gives leave for one origin's stream to have a wide window, for as long as the result is held. It may give null.
  std::function<std::shared_ptr<void>()> take_wide_window{};
};

struct Http2StreamState;

// One HTTP/2 connection, to a client or to an origin. nghttp2 does the framing and checks the messages.
class Http2Connection : public std::enable_shared_from_this<Http2Connection> {
 public:
  static constexpr size_t max_streams = 100;
  static constexpr size_t header_table_bytes = 4096;
  // How much of a body may wait here for its reader. Each stream has its own, so a stalled one holds up no other.
  static constexpr int32_t window_bytes = 65535;
  // For long responses, which may come from far away. A client is near, and never gets one.
  static constexpr int32_t wide_window_bytes = 4 << 20;
  static constexpr size_t max_wide_windows = 16;  // Of one run or client.

  using Accept = std::function<void(std::shared_ptr<MessageStream>)>;

  // With `accept` it is the server's side, and otherwise the client's.
  Http2Connection(std::shared_ptr<Stream> stream, StreamSettings settings, Accept accept = {});
  Http2Connection(const Http2Connection&) = delete;
  Http2Connection& operator=(const Http2Connection&) = delete;
  ~Http2Connection();

  // Moves the frames, until the connection ends or its stream is interrupted.
  Awaitable<void> run();

  // Takes no further request, and ends once those that have begun are done.
  void shut_down();

  // These are for the client's side.
  bool takes_requests() const;
  bool has_room() const;
  std::shared_ptr<MessageStream> open_stream();
  void on_going_away(std::function<void()> action) { on_going_away_ = std::move(action); }

 private:
  friend class Http2Stream;
  struct Callbacks;

  Awaitable<void> receive_frames();
  Awaitable<void> send_frames();
  void hand_out_requests();
  void end();
  void flush() { has_output_.notify(); }

  std::shared_ptr<Stream> stream_;
  StreamSettings settings_;
  Accept accept_;
  std::function<void()> on_going_away_;
  nghttp2_session* session_ = nullptr;
  std::map<int32_t, std::shared_ptr<Http2StreamState>> states_;  // Of the streams that nghttp2 has open.
  std::vector<std::shared_ptr<Http2StreamState>> new_requests_;
  size_t streams_in_use_ = 0;
  Condition has_output_;
  bool is_sending_ = false;
  bool has_ended_ = false;
  bool peer_needs_http1_ = false;  // Its GOAWAY has said so.
};

}  // namespace postern
