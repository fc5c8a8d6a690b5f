#pragma once

#include <string>
#include <string_view>

#include "proxy/http/head.hpp"
#include "proxy/io/asio.hpp"

namespace postern {

enum class Io { ok, ended, failed };

// A TCP connection, and the bytes that were read from it but not yet used. One coroutine may read
// while another writes. No call has a deadline of its own: the owner calls interrupt().
class Stream {
 public:
  static constexpr size_t read_bytes = 65536;

  explicit Stream(Descriptor socket) : socket_(std::move(socket)) {}

  void attach(Descriptor socket);
  Descriptor detach();
  bool is_open() const { return socket_.is_open(); }

  bool has_hung_up();

  // Waits for more bytes, and adds them to the buffer.
  Task<Io> fill();
  std::string_view buffered() const { return std::string_view{buffer_}.substr(used_); }
  void consume(size_t size);
  std::string take_buffered();

  Task<Io> write(std::string_view bytes);

  // Waits until the peer has taken all that was written, or takes no more. A reset would discard it.
  Task<void> flush(Wakeup& pause);

  // Makes every call fail, those that are waiting too, until resume().
  void interrupt();
  void resume() { interrupted_ = false; }

  void shutdown_sending();
  void close();
  void reset();  // Closes so that the peer sees an error and not an end.

 private:
  Descriptor socket_;
  std::string buffer_;
  size_t used_ = 0;
  bool interrupted_ = false;
};

// Whether a connection on which nothing is expected is still open, with nothing to read.
bool is_quiet(Descriptor& socket);

// Sets what every TCP socket of the proxy has: no delay, and keep-alive probes. Accepted sockets
// inherit it from their listener.
void tune_socket(int socket);

struct HeadRead {
  enum class Status { ok, closed, too_large, malformed };

  Status status = Status::closed;
  Head head{};
  std::string_view problem{};
};

// Reads and consumes one head of at most `limit` bytes.
Task<HeadRead> read_head(Stream& stream, MessageKind kind, size_t limit);

}  // namespace postern
