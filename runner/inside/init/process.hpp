#pragma once

#include <array>
#include <memory>
#include <span>

#include "base/channel.hpp"
#include "runner/inside/init/process_streams.hpp"
#include "runner/inside/init/process_tree.hpp"
#include "runner/inside/init/terminal_signals.hpp"

namespace postern::init {

// One command that init has started. It leads a process group of its own.
class ChildProcess {
 public:
  enum class Role { main, further, in_session };  // The last is a further one whose descendants are marked.

  ChildProcess(const StartProcess& request, ProcessStreams streams, Role role, bool is_contained);

  pid_t pid() const { return pid_; }
  bool has_terminal() const { return has_terminal_; }

  // For init's poll loop: what to wait for, and what to do then. Nothing here waits for the process, which its
  // neighbours may have stopped.
  using Events = std::array<pollfd, 3>;
  Events wanted() const;
  void step(std::span<const pollfd, 3> happened);

  void signal(int signal) const;
  void kill_descendants() const { tree_.kill(); }  // Only in a session, and also once that has ended.
  bool has_descendants_to_serve() const { return static_cast<bool>(diverted_calls_); }
  void resize_terminal(const winsize& size) const;

  // Whether init is still relaying its terminal's output.
  bool has_output_left() const { return terminal_ && !terminal_->relay.is_done(); }
  void relay_remaining_output();
  // For a further process that has ended. Its terminal is closed once its output has been passed on, since under
  // gVisor a terminal never reads as ended.
  void close_terminal_when_idle();

  // The report, once it has ended with `wait_status`.
  Exit exit_report(int wait_status);

 private:
  void take_start_reports();

  pid_t pid_ = 0;
  ProcessTree tree_;
  bool has_terminal_;
  std::optional<RelayedTerminal> terminal_;
  std::shared_ptr<TerminalSignals> terminal_signals_;  // Only under gVisor.
  Channel starting_;  // From the child, until it has executed the program or failed to.
  std::optional<Exit> failure_to_start_;
  Fd diverted_calls_;  // See diversion.hpp. There may be none.
};

}  // namespace postern::init
