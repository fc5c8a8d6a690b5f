#pragma once

#include <mutex>
#include <thread>

#include "runner/container/common/engine_api.hpp"
#include "runner/inside/protocol/init_messages.hpp"
#include "runner/inside/protocol/multiplexer.hpp"

namespace postern {

// Our end of the channel into a container, and the thread that carries it.
class ContainerChannel {
 public:
  static constexpr std::chrono::minutes answer_time{2};

  ContainerChannel(Attachment attachment, std::function<Fd()> answer_calls);
  ContainerChannel(const ContainerChannel&) = delete;
  ContainerChannel& operator=(const ContainerChannel&) = delete;
  ~ContainerChannel() { hang_up(); }

  // It closes once the container's side has ended and its streams are delivered, or the wire has broken.
  const Channel& channel() const { return channel_; }

  // Never waits long, and is false if there was no room. Any thread may call it.
  bool send_request(const init::Request& request);

  // For sandbox-init's protocol, and the door's. Throws, with the container's error output, if there is no answer.
  template <typename Request = init::Request, typename Answer = init::Report>
  Answer ask(const std::type_identity_t<Request>& request) {
    return decode<Answer>(exchange(encode(request)));
  }

  // Ends the wire, which ends the container's side. Returns how it broke before, if it did.
  std::string hang_up();

 private:
  bool send(Packet packet);
  Packet exchange(Packet packet);

  Channel channel_;
  std::mutex send_mutex_;
  std::function<std::string()> close_attachment_;
  std::string problem_;
  std::thread multiplexing_;
};

}  // namespace postern
