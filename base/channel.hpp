#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace postern {

struct Message {
  std::vector<std::string> words;  // Never empty: the first word says what kind of message it is.
  std::vector<Fd> descriptors;
  pid_t sender = 0;  // As the kernel tells it, in the receiver's process namespace.

  bool is(std::string_view kind) const { return words.front() == kind; }
  // These throw if the message lacks the word, or if it is no number.
  const std::string& word(size_t index) const;
  uint64_t number(size_t index) const;
};

// A message's words as bytes, and back. Decoding throws if they are malformed.
std::string encode_words(const std::vector<std::string>& words);
std::vector<std::string> decode_words(std::string_view bytes);

// One end of a private connection between two of Postern's own processes. It carries lists of
// strings, with descriptors attached. Calls block.
class Channel {
 public:
  static constexpr size_t max_message_bytes = size_t{64} << 20;
  static constexpr size_t max_descriptors = 8;

  // Only the first end learns who sends: gVisor cannot read from one that does.
  static std::pair<Channel, Channel> make_pair();
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  void close() { socket_.reset(); }

  // False if the other end is gone.
  [[nodiscard]] bool send(const std::vector<std::string>& words, const std::vector<int>& descriptors = {}) const;

  // Nothing if the other end is gone. Throws at the deadline, and on a malformed message.
  std::optional<Message> receive(Deadline deadline) const;

 private:
  bool receive_exactly(std::string& bytes, size_t size, Message& message, Deadline deadline) const;

  Fd socket_;
};

}  // namespace postern
