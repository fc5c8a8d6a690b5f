#pragma once

#include <string>
#include <string_view>

namespace postern::e2b {

// Takes a multipart/form-data body (RFC 7578) apart as it comes, in bounded memory. Throws a Refusal if it is
// malformed.
class MultipartReader {
 public:
  static constexpr size_t max_head_bytes = 16384;

  explicit MultipartReader(std::string_view content_type);

  struct Step {
    enum class Kind { needs_more, part_begins, content, part_ends, done };

    Kind kind = Kind::needs_more;
    std::string text{};  // A part's file name, or some of its content.
  };

  void add(std::string_view bytes) { unread_ += bytes; }
  Step next();

 private:
  enum class State { preamble, head, content };

  Step read_head();

  std::string delimiter_;
  std::string unread_ = "\r\n";  // The first delimiter needs no line before it.
  State state_ = State::preamble;
};

}  // namespace postern::e2b
