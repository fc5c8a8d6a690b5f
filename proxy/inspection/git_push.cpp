#include "proxy/inspection/git_push.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "allowlist/request_pattern.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr size_t length_digits = 4;
constexpr size_t max_band_bytes = 65000;
constexpr size_t max_ref_bytes = 4096;
constexpr size_t inflated_at_once = 65536;

bool is_object_id(std::string_view word) {
  return (word.size() == 40 || word.size() == 64) && word.find_first_not_of("0123456789abcdefABCDEF") == npos;
}

std::string packet(std::string_view payload) {
  return fmt::format("{:04x}{}", payload.size() + length_digits, payload);
}

}  // namespace

PushReader::PushReader(std::string_view content_coding) {
  if (Inflater::knows(content_coding)) {
    inflater_.emplace();
  } else if (!content_coding.empty() && !equal_ignoring_case(content_coding, "identity")) {
    state_ = State::malformed;
  }
}

PushReader::State PushReader::add(std::string_view bytes) {
  if (state_ != State::incomplete) return state_;
  bytes_added_ += bytes.size();
  if (inflater_) inflater_->add(bytes);
  if (!inflater_) plain_.append(bytes);
  for (size_t before = npos; state_ == State::incomplete && before != plain_.size();) {
    before = plain_.size();
    const bool is_intact = !inflater_ || inflater_->take(plain_, inflated_at_once);
    read_packets();
    if (state_ == State::incomplete && (!is_intact || plain_.size() > max_bytes)) state_ = State::malformed;
  }
  if (state_ == State::incomplete && bytes_added_ > max_bytes) state_ = State::malformed;
  if (state_ != State::incomplete) std::string{}.swap(plain_);
  return state_;
}

void PushReader::read_packets() {
  while (state_ == State::incomplete && plain_.size() - used_ >= length_digits) {
    const std::string_view rest = std::string_view{plain_}.substr(used_);
    const size_t size = parse_number<size_t>(rest.substr(0, length_digits), 16).value_or(1);
    if (size == 0) {
      state_ = is_within_certificate_ ? State::malformed : State::complete;
    } else if (size <= length_digits || used_ + size > max_bytes) {
      state_ = State::malformed;
    } else if (size > rest.size()) {
      return;
    } else if (!take_packet(rest.substr(length_digits, size - length_digits))) {
      state_ = State::malformed;
    }
    used_ += size;
  }
}

bool PushReader::take_packet(std::string_view packet) {
  if (is_within_certificate_) {
    is_within_certificate_ = packet != "push-cert-end\n";
    // Git joins the packets, even those of several certificates, so none may end within a line.
    return packet.ends_with('\n') && packet.find('\0') == npos && take_signed_lines(packet);
  }
  if (packet.ends_with('\n')) packet.remove_suffix(1);
  if (packet.starts_with("shallow ")) return is_object_id(packet.substr(packet.find(' ') + 1));
  const std::string_view line = take_until(packet, '\0');
  for (const std::string_view capability : split(packet, " ")) {
    wants_report_ |= capability.starts_with("report-status");
    wants_side_band_ |= capability == "side-band-64k";
  }
  is_within_certificate_ = line == "push-cert";
  return is_within_certificate_ || take_command(line);
}

bool PushReader::take_command(std::string_view line) {
  const std::string_view before = take_until(line, ' ');
  const std::string_view after = take_until(line, ' ');
  refs_.emplace_back(line);
  return is_object_id(before) && is_object_id(after) && line.size() <= max_ref_bytes && is_sound_ref(line);
}

// Servers differ in where they take a certificate's commands to begin and end, so each line that starts like one
// counts.
bool PushReader::take_signed_lines(std::string_view text) {
  return std::ranges::all_of(split(text, "\n"), [&](std::string_view line) {
    const size_t space = line.find(' ');
    return space == npos || !is_object_id(line.substr(0, space)) || take_command(line);
  });
}

std::optional<Reply> PushReader::rejection(const std::string& ref, const std::string& reason) const {
  if (state_ != State::complete || !wants_report_) return std::nullopt;
  std::string report = packet("unpack ok\n");
  const std::string for_others = "postern: it was pushed together with " + printable(ref);
  for (const std::string& each : refs_)
    report += packet(fmt::format("ng {} {}\n", each, ref.empty() || each == ref ? reason : for_others));
  report += "0000";

  Reply reply{200, {}, "Content-Type: application/x-git-receive-pack-result\r\nCache-Control: no-store\r\n"};
  for (size_t at = 0; wants_side_band_ && at < report.size(); at += max_band_bytes)
    reply.body += packet('\1' + report.substr(at, max_band_bytes));
  reply.body += wants_side_band_ ? "0000" : report;
  return reply;
}

}  // namespace postern
