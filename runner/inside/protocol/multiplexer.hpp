#pragma once

#include <poll.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/channel.hpp"

namespace postern {

// The one stream of bytes into a container, and out of it.
struct Wire {
  Fd in;
  Fd out;
};

// Carries a Channel over a Wire, with its descriptors: each comes out at the other end as a socket or pipe that
// carries the same bytes. No stream can hold up another, and between two TCP sockets a reset stays a reset. The
// outside trusts nothing that the inside sends.
class Multiplexer {
 public:
  enum class Side { outside, inside };

  static constexpr size_t window_bytes = size_t{256} << 10;  // The most bytes of one stream that may be in flight.
  static constexpr size_t max_streams = 2048;
  static constexpr size_t max_calls = 1024;  // Those beyond wait at the listener.
  static constexpr std::chrono::seconds heartbeat{10};
  static constexpr std::chrono::minutes max_silence{2};

  Multiplexer(Side side, Wire wire, Channel local);

  // A call is a stream that comes with no message. The inside makes one of each connection to `listener`, and
  // the outside joins it to what `answer` gives.
  void make_calls_from(Fd listener) { listener_ = std::move(listener); }
  void answer_calls_with(std::function<Fd()> answer) { answer_ = std::move(answer); }

  // Until the inside's channel has closed and its streams are delivered, or the outside's has closed. Throws if
  // the wire breaks first.
  void run();

 private:
  enum class Frame : char {
    message = 'M',
    call = 'C',
    data = 'D',
    credit = 'W',
    end = 'E',
    reset = 'R',
    stop_sending = 'S',
    heartbeat = 'H',
    closing = 'F'
  };

  struct Stream {
    Fd fd;
    bool is_workloads = false;  // A standard stream, whose last byte is waited for.
    bool reads = true;
    bool writes = true;
    bool is_tcp = false;     // Then it is reset when it is closed, unless the other has ended in order.
    bool was_reset = false;  // As a write has found.
    bool other_has_ended = false;
    bool other_was_reset = false;
    size_t credit = window_bytes;
    std::string pending{};
  };

  void send(Frame kind, uint32_t stream, std::string_view payload = {});
  void adopt(uint32_t id, Fd fd, bool is_workloads);
  void pass_on_message();
  void take_call();
  void read_stream(uint32_t id, Stream& stream);
  void write_stream(uint32_t id, Stream& stream);
  void read_wire();
  void write_wire();
  void take_frames(std::string_view bytes);
  void take_frame(Frame kind, uint32_t id, std::string_view payload);
  void deliver_message(uint32_t first_id, std::string_view payload);
  void step();
  bool is_drained() const;

  Side side_;
  Wire wire_;
  Channel local_;
  Fd listener_;
  std::function<Fd()> answer_;
  std::map<uint32_t, Stream> streams_;
  uint32_t next_id_;  // Odd inside, even outside.
  std::string incoming_;
  std::string outgoing_;
  Deadline last_received_at_ = Clock::now();
  Deadline next_heartbeat_ = Clock::now();
  Deadline local_closed_at_ = no_deadline;
  bool is_over_ = false;  // The closing frame has been sent or heard.
};

}  // namespace postern
