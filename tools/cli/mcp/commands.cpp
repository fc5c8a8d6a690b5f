#include "tools/cli/mcp/commands.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runner/attest/attestation.hpp"

namespace postern::mcp {
namespace {

constexpr std::chrono::milliseconds last_output_timeout{500};
constexpr std::chrono::seconds kill_timeout{10};

void feed(Fd& stream, std::string_view& input) {
  const ssize_t written = ::write(stream.get(), input.data(), input.size());
  if (written > 0) input.remove_prefix(static_cast<size_t>(written));
  if (input.empty() || (written < 0 && errno != EAGAIN)) stream.reset();
}

void take(Fd& stream, BoundedText& text) {
  std::string piece;
  if (!read_some(stream.get(), piece, Clock::now())) stream.reset();
  text.add(piece);
}

}  // namespace

void BoundedText::add(std::string_view bytes) {
  size_ += bytes.size();
  const std::string_view first = bytes.substr(0, half_ - start_.size());
  start_ += first;
  end_ += bytes.substr(first.size());
  if (end_.size() > half_) end_.erase(0, end_.size() - half_);
}

std::string BoundedText::text() const {
  return is_cut() ? fmt::format("{}\n[{} bytes are left out here]\n{}", start_, size_ - 2 * half_, end_)
                  : start_ + end_;
}

Ran Commands::run(const Command& command, int cancel_fd) {
  ProcessSpec spec = usual_;
  spec.command = command.words;
  if (attestation_ != nullptr) attestation_->note_command(spec);
  const std::unique_ptr<Process> process = sandbox_.start_process(spec);
  Streams streams = process->take_streams();
  ::fcntl(streams.input.get(), F_SETFL, O_NONBLOCK);
  Ran ran{BoundedText{command.most_bytes}, BoundedText{command.most_bytes}};
  std::string_view input = command.input;
  std::optional<RunResult> result;
  bool is_killed = false;
  for (Deadline deadline = Clock::now() + command.timeout; !result || streams.output || streams.errors;) {
    std::array<pollfd, 5> watched{{{streams.input.get(), POLLOUT, 0},
                                   {streams.output.get(), POLLIN, 0},
                                   {streams.errors.get(), POLLIN, 0},
                                   {result ? -1 : process->ended_fd(), POLLIN, 0},
                                   {is_killed ? -1 : cancel_fd, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), poll_timeout(deadline));
    if (watched[0].revents != 0) feed(streams.input, input);
    if (watched[1].revents != 0) take(streams.output, ran.output);
    if (watched[2].revents != 0) take(streams.errors, ran.errors);
    if (watched[3].revents != 0) {
      result = process->wait(Clock::now());
      deadline = Clock::now() + last_output_timeout;
    }
    const bool is_late = Clock::now() >= deadline;
    if (is_late && (result || is_killed)) break;
    if (is_killed || !(is_late || watched[4].revents != 0 || (command.ends_when_cut && ran.output.is_cut())))
      continue;
    process->kill_tree();
    is_killed = true;
    ran.has_timed_out = is_late;
    deadline = Clock::now() + kill_timeout;
  }
  if (result) ran.result = std::move(*result);
  ran.has_left_streams_open = streams.output || streams.errors;
  keep_open(std::move(streams.output));
  keep_open(std::move(streams.errors));
  return ran;
}

void Commands::keep_open(Fd stream) {
  if (!stream) return;
  const std::lock_guard lock{mutex_};
  readable_.add(stream.get(), POLLIN);
  background_.push_back(std::move(stream));
  if (background_.size() <= max_background_streams) return;
  readable_.remove(background_.front().get());
  background_.pop_front();
}

void Commands::drop_background_output() {
  const std::lock_guard lock{mutex_};
  for (Fd& stream : background_) {
    if (std::string dropped; !is_any_readable({stream.get()}) || read_some(stream.get(), dropped, Clock::now()))
      continue;
    readable_.remove(stream.get());
    stream.reset();
  }
  std::erase_if(background_, [](const Fd& stream) { return !stream; });
}

}  // namespace postern::mcp
