#include "runner/inside/init/process.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "base/file.hpp"
#include "base/process.hpp"
#include "runner/inside/init/confine.hpp"
#include "runner/inside/init/diversion.hpp"

namespace postern::init {
namespace {

// What the child tells init before it becomes the command.
struct DivertedCalls {
  Fd listener;
};
using StartReport = std::variant<DivertedCalls, Exit>;

void add_images_variables(std::vector<std::string>& variables) {
  for (std::string& inherited : current_environment()) {
    const std::string start_of_it = inherited.substr(0, inherited.find('=') + 1);
    const auto has_its_name = [&](const std::string& own) { return own.starts_with(start_of_it); };
    if (!inherited.starts_with("KUBERNETES_") && std::ranges::none_of(variables, has_its_name))
      variables.push_back(std::move(inherited));
  }
}

// Init leads the terminal's session, as a shell would. The kernel ignores Ctrl-Z in a process group whose parent is
// in another session.
void lead_session(const Fd& terminal) {
  if (::getsid(0) != ::getpid()) checked(::setsid(), "start a session");
  checked(::ioctl(terminal.get(), TIOCSCTTY, 0), "take the terminal");
}

void enter_foreground() {
  checked(::setpgid(0, 0), "start a process group");
  static_cast<void>(std::signal(SIGTTOU, SIG_IGN));
  checked(::tcsetpgrp(STDIN_FILENO, ::getpid()), "enter the terminal's foreground");
}

// Leaves nothing else of init's open, before other processes of the sandbox may look into this one.
void keep_only(const std::vector<Fd>& streams, Channel& to_init) {
  const int errors = streams.at(std::min<size_t>(2, streams.size() - 1)).get();
  keep_only_descriptors({streams.at(0).get(), streams.at(1).get(), errors, to_init.fd()});
  to_init.release().release();
  to_init = Channel{Fd{3}};
  checked(::fcntl(to_init.fd(), F_SETFD, FD_CLOEXEC), "mark a descriptor");
}

// Returns only if the program cannot be executed, with errno set.
void execute(const StartProcess& request, bool is_contained) {
  const std::vector<std::string>& arguments = request.command;
  std::vector<std::string> variables = request.environment;
  if (is_contained) add_images_variables(variables);  // Other runtimes leave us none of use.
  if (!request.folder.empty()) checked(::chdir(request.folder.c_str()), "enter", request.folder);

  // When memory runs out, the kernel is to take the workload, not init or anything on the host.
  checked(::prctl(PR_SET_DUMPABLE, 1), "own /proc/self");
  write_setting("/proc/self/oom_score_adj", "1000");
  reset_signals();
  std::vector<char*> environment = c_strings(variables);
  environ = environment.data();  // For its PATH too.
  ::execvp(arguments.at(0).c_str(), c_strings(arguments).data());
}

// gVisor does not shield init from the workload, so there init is bound by the same rule.
bool can_divert_calls() {
  static const bool can_divert = [] {
    if (kernel_is_gvisor()) refuse_diverted_calls();
    return !kernel_is_gvisor();
  }();
  return can_divert;
}

}  // namespace

ChildProcess::ChildProcess(const StartProcess& request, ProcessStreams streams, Role role, bool is_contained)
    : has_terminal_(::isatty(streams.inner.at(0).get()) == 1), terminal_(std::move(streams.terminal)) {
  const bool init_leads_session = has_terminal_ && role == Role::main;
  if (init_leads_session) lead_session(streams.inner[0]);
  Fd agents_end;
  if (terminal_ && kernel_is_gvisor()) {
    terminal_signals_ =
        std::make_shared<TerminalSignals>(init_leads_session ? TerminalSignals::in_own_session(terminal_->master)
                                                             : TerminalSignals::through_agent(agents_end));
    terminal_->relay.filter(
        std::bind_front(&TerminalSignals::act_on_keys, terminal_signals_, terminal_->master.get()), {});
  }
  const bool can_divert = can_divert_calls();
  auto [ours, childs] = make_socket_pair();
  starting_ = Channel{std::move(ours)};
  Channel to_init{std::move(childs)};  // Closed by a successful exec.
  pid_ = checked(::fork(), "start the workload");
  if (pid_ != 0) return;
  try {
    if (!init_leads_session) checked(::setsid(), "start a session");
    if (!init_leads_session && has_terminal_)
      checked(::ioctl(streams.inner[0].get(), TIOCSCTTY, 0), "take the terminal");
    if (agents_end) start_signal_agent(streams.inner[0], std::move(agents_end));
    if (role == Role::in_session) tree_.enter();
    keep_only(streams.inner, to_init);
    if (init_leads_session) enter_foreground();
    if (Fd calls = can_divert ? divert_calls(request.has_layers) : Fd{};
        calls && !to_init.send<StartReport>(DivertedCalls{std::move(calls)}))
      throw_errno("pass on the seccomp listener");
    execute(request, is_contained);
    static_cast<void>(to_init.send<StartReport>(Exit{Unstartable{errno}}));
  } catch (const std::exception& error) {
    static_cast<void>(to_init.send<StartReport>(Exit{Failed{error.what()}}));
  }
  ::_exit(125);
}

ChildProcess::Events ChildProcess::wanted() const {
  constexpr pollfd nothing{-1, 0, 0};
  const Relay::Events relayed = terminal_ ? terminal_->relay.wanted() : Relay::Events{nothing, nothing};
  // Only the hang-up: to wake for the first report could cost the child its processor just before it executes.
  const pollfd own =
      starting_.fd() >= 0 ? pollfd{starting_.fd(), POLLRDHUP, 0} : pollfd{diverted_calls_.get(), POLLIN, 0};
  return {own, relayed[0], relayed[1]};
}

void ChildProcess::step(std::span<const pollfd, 3> happened) {
  if (terminal_) terminal_->relay.step();
  if (happened[0].revents == 0) return;
  if (starting_.fd() >= 0) {
    take_start_reports();
  } else if ((happened[0].revents & POLLIN) != 0) {
    answer_diverted_call(diverted_calls_);
  } else {
    diverted_calls_.reset();  // No process is left that could make such a call.
  }
}

void ChildProcess::take_start_reports() {
  const Channel channel = std::exchange(starting_, {});
  try {
    while (std::optional<StartReport> report = channel.receive<StartReport>(Clock::now())) {
      if (auto* diverted = std::get_if<DivertedCalls>(&*report)) diverted_calls_ = std::move(diverted->listener);
      if (auto* failure = std::get_if<Exit>(&*report)) failure_to_start_ = std::move(*failure);
    }
  } catch (const Error& error) {
    signal(SIGKILL);
    failure_to_start_ = Exit{Failed{std::string("sandbox-init: ") + error.what()}};
  }
}

void ChildProcess::signal(int signal) const {
  // It has no group of its own during the first moments.
  if (::kill(-pid_, signal) != 0 && starting_.fd() >= 0) ::kill(pid_, signal);
}

void ChildProcess::resize_terminal(const winsize& size) const {
  if (!terminal_) return;
  ::ioctl(terminal_->master.get(), TIOCSWINSZ, &size);
  if (terminal_signals_) terminal_signals_->send_to_foreground(SIGWINCH);
}

void ChildProcess::relay_remaining_output() {
  while (has_output_left() && terminal_->relay.await(Clock::now() + std::chrono::seconds{1}))
    terminal_->relay.step();
}

void ChildProcess::close_terminal_when_idle() {
  if (!terminal_) return;
  const Relay::Events events = terminal_->relay.wanted();
  const bool has_unsent_output = (events[0].events & POLLOUT) != 0;
  if (!has_unsent_output && !wait_readable(events[1].fd, Clock::now())) {
    terminal_.reset();
    terminal_signals_.reset();
  }
}

Exit ChildProcess::exit_report(int wait_status) {
  if (starting_.fd() >= 0) take_start_reports();
  return failure_to_start_.value_or(Exit{Ended{wait_status}});
}

}  // namespace postern::init
