#include "runner/container/common/container_channel.hpp"

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/failure_text.hpp"
#include "base/text.hpp"

namespace postern {

ContainerChannel::ContainerChannel(Attachment attachment, std::function<Fd()> answer_calls)
    : close_attachment_(std::move(attachment.close)) {
  Wire wire{duplicate(attachment.stream.get()), std::move(attachment.stream)};
  auto [ours, multiplexers] = make_socket_pair();
  channel_ = Channel{std::move(ours)};
  auto multiplexer =
      std::make_unique<Multiplexer>(Multiplexer::Side::outside, std::move(wire), Channel{std::move(multiplexers)});
  multiplexer->answer_calls_with(std::move(answer_calls));
  multiplexing_ = std::thread{[this, multiplexer = std::move(multiplexer)]() mutable {
    try {
      multiplexer->run();
    } catch (const std::exception& error) {
      problem_ = failure_text(error);
    }
    multiplexer.reset();
  }};
}

bool ContainerChannel::send_request(const init::Request& request) { return send(encode(request)); }

bool ContainerChannel::send(Packet packet) {
  const std::lock_guard lock{send_mutex_};
  if (!wait_for(channel_.fd(), POLLOUT, Clock::now() + std::chrono::milliseconds{100})) return false;
  static_cast<void>(channel_.send_packet(std::move(packet)));
  return true;
}

Packet ContainerChannel::exchange(Packet packet) {
  send(std::move(packet));
  if (std::optional<Packet> answer = channel_.receive_packet(Clock::now() + answer_time)) return std::move(*answer);
  throw Error("the sandbox ended while it was being set up: " + hang_up());
}

std::string ContainerChannel::hang_up() {
  ::shutdown(channel_.fd(), SHUT_RDWR);
  if (multiplexing_.joinable()) multiplexing_.join();
  const std::string errors = close_attachment_();
  return errors.empty() ? problem_ : printable(trim(errors), 1000);
}

}  // namespace postern
