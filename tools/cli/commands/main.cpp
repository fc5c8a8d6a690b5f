#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "base/failure_text.hpp"
#include "base/fd.hpp"
#include "tools/cli/commands/commands.hpp"

namespace postern {
namespace {

struct Command {
  std::string_view name;
  int (*run)(const Arguments&);
  int failure_status;
  std::string_view summary;  // Empty for one that only Postern itself calls.
};

constexpr std::array commands{
    Command{"run", run_command, 125, "Runs a command in a sandbox whose only way out is the proxy"},
    Command{"serve", serve_command, 125, "Runs a web server in such a sandbox, and prints its URL"},
    Command{"mcp", mcp_command, 125, "Gives an MCP client such a sandbox, with tools for commands and files"},
    Command{"init", init_command, 2, "Writes a project's postern.toml from what is there, and trusts it"},
    Command{"trust", trust_command, 2, "Accepts a project's postern.toml as it now stands"},
    Command{"home", home_command, 2, "Lists or clears the homes that projects keep between runs"},
    Command{"ps", ps_command, 2, "Lists live runs, their questions, and reviews"},
    Command{"allow", allow_command, 2, "Lets a live run reach more"},
    Command{"deny", deny_command, 2, "Bars a live run from a host"},
    Command{"watch", watch_command, 2, "Shows requests as they happen, and answers questions"},
    Command{"exec", exec_command, 125, "Runs another command in a live sandbox"},
    Command{"diff", diff_command, 2, "Shows what a review has changed"},
    Command{"apply", apply_command, 2, "Brings those changes to the project"},
    Command{"discard", discard_command, 2, "Throws them away"},
    Command{"verify", verify_command, 2, "Checks the signed statement of a run"},
    Command{"proxy", proxy_command, 2, "Runs the proxy alone"},
    Command{"check", check_command, 2, "Validates an allowlist and explains its verdicts"},
    Command{"report", report_command, 2, "Says what audit logs show, as text, Markdown or HTML"},
    Command{"grant", grant_command, 2, "Makes keys, and signs per-run allowlists for a shared proxy"},
    Command{"supervisor", supervisor_command, 2, "Owns the sandboxes of the worker API"},
    Command{"worker", worker_command, 2, "Serves that API over HTTP"},
    Command{"router", router_command, 2, "Passes visitors to the web servers that it has started"},
    Command{"gate", gate_command, 2, "Approves that service for production"},
    Command{"fence", fence_command, 2, "Lets only a sidecar proxy's user send out of this network namespace"},
    Command{"prove", prove_command, 2, "Tries a deployment's egress from where it stands"},
    Command{"doctor", doctor_command, 2, "Tries each protection on this host, and says GO or NO_GO"},
    Command{"smoke", smoke_command, 2, "Attacks real sandboxes on a sealed network"},
    Command{"testnet", testnet_command, 125, "Runs a command on that sealed network"},
    Command{"helper", helper_command, 125, ""},
    Command{"door", door_command, 125, ""},
    Command{"probe", probe_command, 2, ""},
};

std::string overview() {
  std::string text =
      "Postern runs untrusted code in a sandbox whose only way out is an allowlisting proxy.\n\n"
      "Usage: postern COMMAND [--help]\n\n";
  for (const Command& command : commands) {
    if (!command.summary.empty()) text += fmt::format("  {:<12}{}\n", command.name, command.summary);
  }
  return text +
         "\nExample: postern init && postern run --project . -- claude\n"
         "Example: postern run --allow example.com -- curl https://example.com\n";
}

// Whatever our parent left us: no descriptor of ours may be taken for a standard stream, and children
// must be there to wait for.
void reset_inherited_state() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) checked(::open("/dev/null", O_RDWR), "open /dev/null");
  }
  static_cast<void>(::signal(SIGCHLD, SIG_DFL));
  static_cast<void>(::signal(SIGPIPE, SIG_IGN));
}

// Our memory and our variables hold the caller's keys. Of all limits, only 1 also keeps a crash from the host's
// core_pattern program. For a host that takes cores whatever the limit is, the filter leaves the memory out.
void forbid_core_files() {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_CORE, &limit), "read the limit on core files");
  limit.rlim_cur = std::min<rlim_t>(1, limit.rlim_max);
  checked(::setrlimit(RLIMIT_CORE, &limit), "forbid core files");
  if (const Fd filter{::open("/proc/self/coredump_filter", O_WRONLY | O_CLOEXEC)})
    static_cast<void>(write_all(filter.get(), "0"));
}

std::atomic<bool> has_run_out_of_memory = false;

[[noreturn]] void throw_out_of_memory() {
  has_run_out_of_memory = true;
  throw std::bad_alloc{};
}

// For a failure where nothing can be thrown. Our end is that of every connection and sandbox too.
[[noreturn]] void give_up() {
  // The exception is not always to be had, as when a destructor has thrown it.
  if (!std::current_exception() && !has_run_out_of_memory) std::abort();
  const char* cause = failure_text(std::bad_alloc{});
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    cause = failure_text(error);
  } catch (...) {
    std::abort();
  }
  for (const char* piece : {"postern: cannot go on: ", cause, "\n"})
    static_cast<void>(write_all(STDERR_FILENO, piece));
  ::_exit(125);
}

// Libraries allocate in their static initialisers, so this runs before those.
[[gnu::constructor(101)]] void install_last_resorts() {
  std::set_terminate(give_up);
  std::set_new_handler(throw_out_of_memory);
}

int dispatch(Arguments arguments, int& failure_status) {
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  const std::string name = arguments.empty() ? "" : arguments[0];
  if (name == "--version" || name == "version") {
    print("postern " POSTERN_VERSION "\n");
    return 0;
  }
  if (name.empty() || name == "--help" || name == "-h" || name == "help") {
    print(overview());
    return name.empty() ? failure_status : 0;
  }
  const auto* command = std::ranges::find(commands, name, &Command::name);
  if (name.starts_with('-'))
    throw Error("options go after the command: postern COMMAND " + printable(name) + " ...");
  if (command == commands.end()) throw Error("there is no command " + quote(name) + "; see `postern --help`");
  failure_status = command->failure_status;
  forbid_core_files();
  return command->run({arguments.begin() + 1, arguments.end()});
}

}  // namespace
}  // namespace postern

int main(int count, char** arguments) {
  using namespace postern;
  int failure_status = 2;
  try {
    reset_inherited_state();
    return dispatch({arguments + std::min(count, 1), arguments + count}, failure_status);
  } catch (const HelpShown&) {
    return 0;
  } catch (const Refusal& refusal) {
    say(token(refusal.code()) + ": " + refusal.what());
  } catch (const std::exception& error) {
    say(failure_text(error));
  }
  return failure_status;
}
