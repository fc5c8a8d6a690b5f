#include "base/message.hpp"

#include <cstring>

#include "base/failure_text.hpp"

namespace postern {

void throw_malformed_message() {
  throw Error("received a malformed internal message; are all of Postern's processes of the same version?");
}

// Every number takes eight bytes. Both ends are little-endian, as every architecture that Postern runs on is.
static_assert(std::endian::native == std::endian::little);

void Encoder::add_number(uint64_t number) {
  packet.bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void Encoder::add_text(std::string_view text) {
  add_number(text.size());
  packet.bytes += text;
}

void Encoder::add_descriptor(const Fd& fd) {
  add_number(fd ? 1 : 0);
  if (fd) packet.descriptors.push_back(duplicate(fd.get()));
}

uint64_t Decoder::take_number(uint64_t most) {
  uint64_t number = 0;
  if (rest_.size() < sizeof number) throw_malformed_message();
  std::memcpy(&number, rest_.data(), sizeof number);
  rest_.remove_prefix(sizeof number);
  if (number > most) throw_malformed_message();
  return number;
}

std::string Decoder::take_text() {
  const uint64_t size = take_number();
  if (size > rest_.size()) throw_malformed_message();
  std::string text{rest_.substr(0, size)};
  rest_.remove_prefix(size);
  return text;
}

Fd Decoder::take_descriptor() {
  if (take_number(1) == 0) return {};
  if (descriptors_taken_ == packet_.descriptors.size()) throw_malformed_message();
  return std::move(packet_.descriptors[descriptors_taken_++]);
}

void Decoder::require_end() const {
  if (!rest_.empty() || descriptors_taken_ != packet_.descriptors.size()) throw_malformed_message();
}

Failed Failed::of(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return {failure_text(error), refusal != nullptr ? std::optional{refusal->code()} : std::nullopt};
}

void Failed::raise() const {
  if (code) throw Refusal(*code, message);
  throw Error(message);
}

}  // namespace postern
