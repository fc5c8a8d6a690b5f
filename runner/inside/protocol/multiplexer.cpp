#include "runner/inside/protocol/multiplexer.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"
#include "base/tcp.hpp"

// A frame is its kind, a stream's id, a length and that many bytes. Numbers have 32 bits, little end first.

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr size_t header_bytes = 9;
constexpr size_t piece_bytes = 65536;
constexpr size_t max_inside_frame_bytes = size_t{1} << 20;

std::string bytes_of(size_t number) {
  return {static_cast<char>(number), static_cast<char>(number >> 8), static_cast<char>(number >> 16),
          static_cast<char>(number >> 24)};
}

uint32_t number_at(std::string_view bytes) {
  uint32_t number = 0;
  for (size_t i = std::min<size_t>(bytes.size(), 4); i-- > 0;)
    number = number << 8 | static_cast<uint8_t>(bytes[i]);
  return number;
}

void require(bool holds) {
  if (!holds) throw Error("the container broke Postern's protocol");
}

void set_nonblocking(const Fd& fd) { checked(::fcntl(fd.get(), F_SETFL, O_NONBLOCK), "prepare a stream"); }

bool must_wait() { return errno == EAGAIN || errno == EINTR; }

pollfd wanting(int fd, bool reads, bool writes) {
  return {reads || writes ? fd : -1, static_cast<short>((reads ? POLLIN : 0) | (writes ? POLLOUT : 0)), 0};
}

// A message starts with the number of its descriptors. In the two bytes above that, the outside marks those that
// are a pipe's end for reading, and for writing. Only a pipe can be opened again, as /dev/stdout.
constexpr uint32_t reading_pipes = 1 << 8;
constexpr uint32_t writing_pipes = 1 << 16;

uint32_t mark_pipes(const std::vector<Fd>& descriptors) {
  uint32_t marks = 0;
  for (size_t i = 0; i < descriptors.size(); ++i) {
    const int access = ::fcntl(descriptors[i].get(), F_GETFL) & O_ACCMODE;
    marks |= (access == O_RDONLY ? reading_pipes : access == O_WRONLY ? writing_pipes : 0) << i;
  }
  return marks;
}

// Our end, and the receiver's.
std::pair<Fd, Fd> make_stream(uint32_t marks) {
  if ((marks & (reading_pipes | writing_pipes)) == 0) return make_socket_pair();
  Pipe pipe = make_pipe();
  ::fchmod(pipe.read.get(), 0666);  // In a Pod, the receiver is another user.
  if ((marks & reading_pipes) != 0) return {std::move(pipe.write), std::move(pipe.read)};
  return {std::move(pipe.read), std::move(pipe.write)};
}

}  // namespace

Multiplexer::Multiplexer(Side side, Wire wire, Channel local)
    : side_(side), wire_(std::move(wire)), local_(std::move(local)), next_id_(side == Side::inside ? 1 : 2) {
  set_nonblocking(wire_.in);
  set_nonblocking(wire_.out);
}

void Multiplexer::send(Frame kind, uint32_t stream, std::string_view payload) {
  if (is_over_) return;
  require(outgoing_.size() < 2 * Channel::max_message_bytes);
  (outgoing_ += static_cast<char>(kind)).append(bytes_of(stream) + bytes_of(payload.size())).append(payload);
}

void Multiplexer::adopt(uint32_t id, Fd fd, bool is_workloads) {
  const int access = ::fcntl(fd.get(), F_GETFL) & O_ACCMODE;
  Stream stream{std::move(fd), is_workloads, access != O_WRONLY, access != O_RDONLY};
  stream.is_tcp = is_tcp(stream.fd);
  if (stream.is_tcp) set_reset_on_close(stream.fd, true);
  if (!stream.fd || streams_.size() >= max_streams) return send(Frame::reset, id);
  if (!stream.reads) send(Frame::end, id);
  if (!stream.writes) send(Frame::stop_sending, id);
  if (!stream.reads && !stream.writes) return;
  set_nonblocking(stream.fd);
  require(streams_.emplace(id, std::move(stream)).second);
}

void Multiplexer::pass_on_message() {
  std::optional<Packet> message = local_.receive_packet(Clock::now() + max_silence);
  if (!message) {
    local_closed_at_ = Clock::now();
    listener_.reset();
    return;
  }
  const uint32_t marks = side_ == Side::outside ? mark_pipes(message->descriptors) : 0;
  send(Frame::message, next_id_, bytes_of(message->descriptors.size() | marks) + message->bytes);
  for (Fd& fd : message->descriptors)
    adopt(std::exchange(next_id_, next_id_ + 2), std::move(fd), side_ == Side::inside);
}

void Multiplexer::deliver_message(uint32_t first_id, std::string_view payload) {
  const uint32_t marks = side_ == Side::inside ? number_at(payload) & ~0xffU : 0;
  const uint32_t count = number_at(payload) - marks;
  require(payload.size() > 4 && count <= Channel::max_descriptors);
  Packet packet{std::string(payload.substr(4))};
  for (uint32_t i = 0; i < count; ++i) {
    auto [ours, theirs] = make_stream(marks >> i & (reading_pipes | writing_pipes));
    adopt(first_id + 2 * i, std::move(ours), side_ == Side::outside);
    packet.descriptors.push_back(std::move(theirs));
  }
  static_cast<void>(local_.send_packet(std::move(packet)));
}

void Multiplexer::take_call() {
  Fd caller{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
  if (!caller) return;
  const int on = 1;
  ::setsockopt(caller.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  send(Frame::call, next_id_);
  adopt(std::exchange(next_id_, next_id_ + 2), std::move(caller), false);
}

void Multiplexer::read_stream(uint32_t id, Stream& stream) {
  if (!stream.reads || stream.credit == 0) return;
  std::array<char, piece_bytes> piece;
  const ssize_t count = ::read(stream.fd.get(), piece.data(), std::min(piece.size(), stream.credit));
  if (count > 0) {
    stream.credit -= static_cast<size_t>(count);
    send(Frame::data, id, {piece.data(), static_cast<size_t>(count)});
  } else if (count == 0 || !must_wait()) {
    const bool is_reset = stream.is_tcp && (count < 0 || stream.was_reset);
    stream.reads = false;
    if (is_reset) stream.writes = false;
    send(is_reset ? Frame::reset : Frame::end, id);
  }
}

void Multiplexer::write_stream(uint32_t id, Stream& stream) {
  if (!stream.writes) return;
  const ssize_t count =
      stream.pending.empty() ? 0 : ::write(stream.fd.get(), stream.pending.data(), stream.pending.size());
  if (count > 0) {
    stream.pending.erase(0, static_cast<size_t>(count));
    send(Frame::credit, id, bytes_of(static_cast<size_t>(count)));
  } else if (count < 0 && !must_wait()) {
    stream.was_reset = means_reset(errno);
    stream.pending.clear();
    stream.writes = false;
    send(Frame::stop_sending, id);
  }
  if (!stream.pending.empty()) return;
  if (stream.other_was_reset) {
    if (!stream.is_tcp || has_sent_all(stream.fd)) stream.writes = false;
  } else if (stream.other_has_ended) {
    if (stream.is_tcp) set_reset_on_close(stream.fd, false);
    ::shutdown(stream.fd.get(), SHUT_WR);
    stream.writes = false;
  }
}

void Multiplexer::take_frame(Frame kind, uint32_t id, std::string_view payload) {
  if (kind == Frame::message) return deliver_message(id, payload);
  if (kind == Frame::call) return adopt(id, answer_ && streams_.size() < max_streams ? answer_() : Fd{}, false);
  is_over_ |= kind == Frame::closing;
  const auto found = streams_.find(id);
  if (found == streams_.end()) return;  // It has ended here, and the other side will soon learn that.
  Stream& stream = found->second;
  if (kind == Frame::data && stream.writes) stream.pending += payload;
  if (kind == Frame::credit) stream.credit += number_at(payload);
  require(stream.pending.size() <= window_bytes && stream.credit <= window_bytes);
  stream.other_has_ended |= kind == Frame::end;
  if (kind == Frame::reset) {
    stream.other_was_reset = true;
    stream.reads = false;
  }
  if (kind == Frame::stop_sending) {
    ::shutdown(stream.fd.get(), SHUT_RD);
    stream.reads = false;
  }
  write_stream(id, stream);
}

void Multiplexer::take_frames(std::string_view bytes) {
  incoming_ += bytes;
  std::string_view rest = incoming_;
  while (rest.size() >= header_bytes) {
    const size_t length = number_at(rest.substr(5));
    require(length <= (side_ == Side::outside ? max_inside_frame_bytes : Channel::max_message_bytes + 4));
    if (rest.size() < header_bytes + length) break;
    take_frame(static_cast<Frame>(rest[0]), number_at(rest.substr(1)), rest.substr(header_bytes, length));
    rest.remove_prefix(header_bytes + length);
    last_received_at_ = Clock::now();
  }
  incoming_.erase(0, incoming_.size() - rest.size());
}

void Multiplexer::read_wire() {
  std::string bytes(piece_bytes, '\0');
  const ssize_t count = ::read(wire_.in.get(), bytes.data(), bytes.size());
  if (count < 0 && must_wait()) return;
  if (count <= 0) throw Error("the connection to the container was lost");
  bytes.resize(static_cast<size_t>(count));
  take_frames(bytes);
}

// What cannot be written is dropped: the reading side finds the break, after all that came before it.
void Multiplexer::write_wire() {
  if (outgoing_.empty()) return;
  const ssize_t count = ::write(wire_.out.get(), outgoing_.data(), outgoing_.size());
  if (count >= 0 || !must_wait()) outgoing_.erase(0, static_cast<size_t>(count));
}

void Multiplexer::step() {
  if (Clock::now() >= next_heartbeat_) {
    send(Frame::heartbeat, 0);
    next_heartbeat_ = Clock::now() + heartbeat;
  }
  write_wire();
  std::erase_if(streams_, [](const auto& entry) { return !entry.second.reads && !entry.second.writes; });

  const bool listens = !(is_over_ && side_ == Side::outside);
  const bool is_open = local_closed_at_ == no_deadline;
  std::vector<pollfd> watched{
      wanting(wire_.in.get(), listens, false), wanting(wire_.out.get(), false, !outgoing_.empty()),
      wanting(local_.fd(), is_open, false), wanting(listener_.get(), streams_.size() < max_calls, false)};
  const bool has_room = outgoing_.size() < window_bytes && !is_over_;
  for (const auto& [id, stream] : streams_)
    watched.push_back(wanting(stream.fd.get(), has_room && stream.reads && stream.credit > 0,
                              !stream.pending.empty() || stream.other_was_reset));
  const Deadline wake = is_open ? next_heartbeat_ : Clock::now() + 100ms;
  if (::poll(watched.data(), watched.size(), poll_timeout(wake)) < 0 && errno != EINTR) throw_errno("wait");

  const pollfd* event = watched.data() + 4;
  for (auto& [id, stream] : streams_) {
    if ((event++)->revents == 0) continue;
    write_stream(id, stream);
    if (has_room) read_stream(id, stream);
  }
  if (watched[2].revents != 0) pass_on_message();
  if (watched[3].revents != 0) take_call();
  if (watched[0].revents != 0) read_wire();
  if (listens && Clock::now() > last_received_at_ + max_silence)
    throw Error("the connection to the container fell silent");
}

bool Multiplexer::is_drained() const {
  const bool waits_for_all = side_ == Side::inside && Clock::now() < local_closed_at_ + 1s;
  return std::ranges::none_of(streams_, [&](const auto& entry) {
    const Stream& stream = entry.second;
    return (stream.is_workloads || waits_for_all) &&
           (side_ == Side::inside ? stream.reads : !stream.pending.empty());
  });
}

void Multiplexer::run() {
  if (side_ == Side::outside) {
    while (local_closed_at_ == no_deadline && !(is_over_ && is_drained())) step();
    return;
  }
  while (local_closed_at_ == no_deadline || !is_drained()) step();
  send(Frame::closing, 0);
  is_over_ = true;
  for (write_wire(); !outgoing_.empty(); write_wire()) step();
}

}  // namespace postern
