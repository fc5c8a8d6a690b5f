#include "service/supervisor/capture.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

// For the last output after a run's end. Only a stream that was passed to another run stays open for longer.
constexpr std::chrono::seconds drain_timeout{5};

// False once the stream takes no more.
bool write_some(const Fd& stream, std::string_view& bytes) {
  const ssize_t written = ::write(stream.get(), bytes.data(), bytes.size());
  if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  return written >= 0 || errno == EAGAIN;
}

// The output or the errors.
struct Outlet {
  bool is_errors;
  Fd source;
  Fd copy;
  std::string& kept;
  bool& is_cut;
  std::string piece{};
  std::string_view uncopied{};  // Of that.
  std::string unlogged{};       // The start of a character, so that no offset in the log lies within one.

  bool is_done() const { return !source && uncopied.empty(); }
  pollfd wanted() const {
    return uncopied.empty() ? pollfd{source.get(), POLLIN, 0} : pollfd{copy.get(), POLLOUT, 0};
  }
};

class Capture {
 public:
  Capture(Sandbox& sandbox, Streams streams, CapturePlan plan)
      : sandbox_(sandbox),
        plan_(std::move(plan)),
        input_(std::move(streams.input)),
        unwritten_(plan_.job.input),
        input_ends_(!plan_.job.keeps_input_open()),
        outlets_{{{false, std::move(streams.output), std::move(plan_.copies.output), plan_.record.output,
                   plan_.record.output_cut},
                  {true, std::move(streams.errors), std::move(plan_.copies.errors), plan_.record.errors,
                   plan_.record.errors_cut}}} {
    plan_.record.has_output = outlets_[0].source && !outlets_[0].copy;
    for (const Fd* stream :
         {&input_, &outlets_[0].source, &outlets_[0].copy, &outlets_[1].source, &outlets_[1].copy})
      ::fcntl(stream->get(), F_SETFL, O_NONBLOCK);
  }

  RunResult run() {
    while (!result_ || !(std::ranges::all_of(outlets_, &Outlet::is_done) || Clock::now() >= give_up_)) step();
    return std::move(*result_);
  }

 private:
  void step() {
    if (unwritten_.empty() && input_ends_) input_.reset();
    std::vector<pollfd> watched{{unwritten_.empty() ? -1 : input_.get(), POLLOUT, 0},
                                outlets_[0].wanted(),
                                outlets_[1].wanted(),
                                {plan_.inbox.fd(), POLLIN, 0},
                                {result_ ? -1 : sandbox_.attention_fd(), POLLIN, 0}};
    for (const int stop : plan_.stops) watched.push_back({stop, POLLIN, 0});
    const bool waits_for_reader = !is_stopped_ && !(outlets_[0].uncopied.empty() && outlets_[1].uncopied.empty());
    const Deadline wake = std::min(kill_at_, waits_for_reader ? no_deadline : give_up_);
    if (::poll(watched.data(), watched.size(), poll_timeout(wake)) < 0 && errno != EINTR)
      throw_errno("wait for a run");
    if (watched[0].revents != 0) feed();
    if (watched[1].revents != 0) pass_on(outlets_[0]);
    if (watched[2].revents != 0) pass_on(outlets_[1]);
    if (watched[3].revents != 0 || watched[0].revents != 0) take_inbox();
    if (waits_for_reader) give_up_ = std::max(give_up_, Clock::now() + drain_timeout);
    if (watched[4].revents != 0) take_result();
    if (Clock::now() >= kill_at_) end_descendants(Outcome::timeout);
    if (std::any_of(watched.begin() + 5, watched.end(), [](const pollfd& stop) { return stop.revents != 0; }))
      stop();
  }

  void take_result() {
    result_ = sandbox_.wait(Clock::now());
    if (!result_) return;
    const bool waits_for_descendants = plan_.job.leaves_descendants && result_->outcome == Outcome::exited;
    if (waits_for_descendants) kill_at_ = plan_.deadline;
    if (!waits_for_descendants) give_up_ = Clock::now() + drain_timeout;
    if (is_stopped_) end_descendants(Outcome::cancelled);
  }

  void feed() {
    if (write_some(input_, unwritten_)) return;
    plan_.inbox.refuse_input();
    unwritten_ = {};
    input_.reset();
  }

  void take_inbox() {
    RunInbox::Contents posted = plan_.inbox.take(unwritten_.empty());
    if (!posted.input.empty()) unwritten_ = posted_input_ = std::move(posted.input);
    input_ends_ |= posted.ends_input;
    if (posted.size) sandbox_.resize_terminal(*posted.size);
    for (const int signal : posted.signals) sandbox_.signal(signal);
  }

  // What does not fit is read all the same, so that the workload is not held up by it.
  void pass_on(Outlet& outlet) {
    if (!outlet.uncopied.empty()) {
      if (write_some(outlet.copy, outlet.uncopied)) return;
      outlet.uncopied = {};
      return outlet.copy.reset();
    }
    std::string piece;
    if (!read_some(outlet.source.get(), piece, Clock::now())) outlet.source.reset();
    if (starts_program(plan_.job.capability)) {
      outlet.unlogged += piece;
      const size_t whole = outlet.source ? without_split_character(outlet.unlogged).size() : outlet.unlogged.size();
      plan_.log.append(outlet.is_errors, std::string_view{outlet.unlogged}.substr(0, whole));
      outlet.unlogged.erase(0, whole);
    }
    if (plan_.record.has_output) keep(outlet, piece);
    if (outlet.copy) outlet.uncopied = outlet.piece = std::move(piece);
  }

  void keep(Outlet& outlet, const std::string& piece) const {
    const size_t most = plan_.most_bytes;
    outlet.is_cut |= outlet.kept.size() + piece.size() > most;
    outlet.kept.append(piece, 0, plan_.job.is_service() ? piece.size() : most - outlet.kept.size());
    if (outlet.kept.size() > most) outlet.kept.erase(0, outlet.kept.size() - most);
  }

  // From now on it waits only briefly for a reader that has stalled.
  void stop() {
    is_stopped_ = true;
    plan_.stops.clear();
    if (!result_) return sandbox_.cancel(Clock::now());
    end_descendants(Outcome::cancelled);
  }

  void end_descendants(Outcome outcome) {
    if (std::exchange(kill_at_, no_deadline) == no_deadline) return;
    give_up_ = Clock::now() + drain_timeout;
    sandbox_.cancel(Clock::now());
    result_->outcome = outcome;
    result_->exit_code = outcome == Outcome::timeout ? 124 : 137;
  }

  Sandbox& sandbox_;
  CapturePlan plan_;
  Fd input_;
  std::string posted_input_;
  std::string_view unwritten_;  // Of the job's input, or of that.
  bool input_ends_;
  std::array<Outlet, 2> outlets_;
  std::optional<RunResult> result_;
  Deadline kill_at_ = no_deadline;  // Set while descendants hold the output open.
  Deadline give_up_ = no_deadline;
  bool is_stopped_ = false;
};

}  // namespace

RunResult capture(Sandbox& sandbox, Streams streams, CapturePlan plan) {
  return Capture{sandbox, std::move(streams), std::move(plan)}.run();
}

}  // namespace postern
