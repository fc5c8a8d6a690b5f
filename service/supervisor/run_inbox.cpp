#include "service/supervisor/run_inbox.hpp"

#include <sys/eventfd.h>

#include <csignal>

namespace postern {

Fd RunInbox::post(const RunControl& control) {
  constexpr char end_of_file_key = 4;
  const std::lock_guard lock{mutex_};
  if (const auto* input = std::get_if<SendInput>(&control)) {
    if (!takes_input_ && !input->bytes.empty()) {
      throw Refusal(ErrorCode::bad_request,
                    "the run takes no input: that has been closed, or was not kept open at its start");
    }
    if (contents_.input.size() >= max_input_bytes) return room_.subscribe();
    contents_.input += input->bytes;
    if (input->is_last && has_terminal_) contents_.input += end_of_file_key;
    if (input->is_last && !has_terminal_) contents_.ends_input |= std::exchange(takes_input_, false);
  } else if (const auto* send = std::get_if<SignalRun>(&control)) {
    if (send->signal < 1 || send->signal >= NSIG) throw Refusal(ErrorCode::bad_request, "signal: is not one");
    if (contents_.signals.size() == max_signals) return room_.subscribe();
    contents_.signals.push_back(send->signal);
  } else {
    if (!has_terminal_) throw Refusal(ErrorCode::bad_request, "the run has no terminal");
    contents_.size = std::get<winsize>(control);
  }
  if (!std::exchange(is_posted_, true)) ::eventfd_write(posted_.get(), 1);
  return {};
}

RunInbox::Contents RunInbox::take(bool with_input) {
  const std::lock_guard lock{mutex_};
  if (eventfd_t count = 0; std::exchange(is_posted_, false)) ::eventfd_read(posted_.get(), &count);
  Contents taken = std::exchange(contents_, {});
  if (!with_input) {
    std::swap(contents_.input, taken.input);
    std::swap(contents_.ends_input, taken.ends_input);
  }
  if (!taken.input.empty() || !taken.signals.empty()) room_.notify();
  return taken;
}

void RunInbox::refuse_input() {
  const std::lock_guard lock{mutex_};
  takes_input_ = false;
  contents_.input.clear();
  room_.notify();
}

}  // namespace postern
