#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/http/reply.hpp"
#include "proxy/inspection/inflater.hpp"

namespace postern {

// Reads the commands with which the body of a push begins (gitprotocol-pack(5)), however that is split. The pack
// that follows them is not looked at.
class PushReader {
 public:
  static constexpr size_t max_bytes = size_t{1} << 20;  // Of the commands. That is about 8,000 refs.

  enum class State { incomplete, complete, malformed };

  explicit PushReader(std::string_view content_coding);

  // Takes the next bytes of the body.
  State add(std::string_view bytes);
  State state() const { return state_; }

  const std::vector<std::string>& refs() const { return refs_; }

  // The answer in which git shows each ref as rejected: `ref` for `reason`, and the others for being pushed with
  // it. With no `ref`, all are for `reason`. Nothing if the client has asked for no report.
  std::optional<Reply> rejection(const std::string& ref, const std::string& reason) const;

 private:
  void read_packets();
  bool take_packet(std::string_view packet);
  bool take_command(std::string_view line);
  bool take_signed_lines(std::string_view text);

  State state_ = State::incomplete;
  std::optional<Inflater> inflater_;
  size_t bytes_added_ = 0;
  std::string plain_;
  size_t used_ = 0;
  bool is_within_certificate_ = false;  // Of a signed push.
  std::vector<std::string> refs_;
  bool wants_report_ = false;
  bool wants_side_band_ = false;
};

}  // namespace postern
