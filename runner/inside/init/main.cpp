// sandbox-init: process 1 of every sandbox. It is static, so it needs nothing from the sandbox's files.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "base/channel.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/inside/init/confine.hpp"
#include "runner/inside/init/connect.hpp"
#include "runner/inside/init/contained.hpp"
#include "runner/inside/init/copied_workspace.hpp"
#include "runner/inside/init/landlock.hpp"
#include "runner/inside/init/loopback.hpp"
#include "runner/inside/init/rename_broker.hpp"
#include "runner/inside/init/supervise.hpp"
#include "runner/inside/protocol/init.hpp"

namespace postern::init {
namespace {

template <typename Wanted>
Wanted receive(const Channel& channel) {
  std::optional<Request> request = channel.receive<Request>(no_deadline);
  if (!request) throw Error("Postern is gone");
  return expect<Wanted>(std::move(*request));
}

void report(const Channel& channel, const Report& message) {
  if (!channel.send<Report>(message)) throw Error("Postern is gone");
}

// Returns it as it then reads.
rlim_t lower_limit(__rlimit_resource resource, rlim_t most) {
  rlimit limit{};
  checked(::getrlimit(resource, &limit), "read a resource limit");
  limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
  checked(::setrlimit(resource, &limit), "lower a resource limit");
  checked(::getrlimit(resource, &limit), "read a resource limit");
  return limit.rlim_max;
}

// Only the soft limit, which the workload may raise again.
void set_open_files(rlim_t soft) {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_NOFILE, &limit), "read a resource limit");
  limit.rlim_cur = std::min(soft, limit.rlim_max);
  checked(::setrlimit(RLIMIT_NOFILE, &limit), "set the limit on open files");
}

Ready set_up(const SetUp& request) {
  // It holds a fork bomb even where there is no cgroup.
  const rlim_t max_processes = lower_limit(RLIMIT_NPROC, request.max_processes.value_or(RLIM_INFINITY));
  if (request.open_files) set_open_files(*request.open_files);
  lower_limit(RLIMIT_CORE, 1);  // Of all sizes, only 1 also keeps a crash from the host's core_pattern program.
  return {apply_landlock(request.writable), max_processes};
}

Exit run_main_process(const Channel& channel, const Fd& children, HostPortRelays& host_ports, bool is_contained) {
  ProcessStreams streams = open_streams(receive<OpenStreams>(channel), is_contained);
  report(channel, StreamsOpened{std::move(streams.outer)});
  try {
    const auto request = receive<StartProcess>(channel);
    const Deadline deadline = request.timeout ? Clock::now() + *request.timeout : no_deadline;
    std::optional<ChildProcess> main;
    if (!request.command.empty()) main.emplace(request, std::move(streams), ChildProcess::Role::main, is_contained);
    streams = {};
    return supervise(std::move(main), channel, children, host_ports, deadline, is_contained);
  } catch (const SystemError& error) {
    return {Failed{std::string("sandbox-init: ") + error.what()}};
  }
}

void run_sandbox(const Channel& channel, const Fd& children, bool is_contained) {
  // The workload has our user id. This keeps it from our memory and our descriptors.
  checked(::prctl(PR_SET_DUMPABLE, 0), "shield init from tracing");
  auto request = receive<SetUp>(channel);
  const Ready ready = set_up(request);
  HostPortRelays host_ports{request.host_ports};
  report(channel, ready);
  std::optional<CopiedWorkspace> workspace;
  if (request.workspace) workspace.emplace(Channel{std::move(request.workspace)}, "/workspace");
  Exit exit = run_main_process(channel, children, host_ports, is_contained);
  if (is_contained) exit.memory_events = memory_events();
  report(channel, std::move(exit));
  if (!workspace) return;
  do {
    ::kill(-1, SIGKILL);
  } while (::waitpid(-1, nullptr, __WALL) > 0);
  workspace->send_changes();
}

void start_postern(std::vector<std::string> arguments) {
  const std::string folder = postern_folder;
  arguments.insert(arguments.begin(), {folder + "/ld.so", "--library-path", folder, folder + "/postern"});
  checked(::execv(arguments[0].c_str(), c_strings(arguments).data()), "run", folder + "/postern");
}

void run_init_on_host(bool is_under_oci, const Fd& children) {
  const Channel channel{Fd{channel_fd}};
  if (is_under_oci) {
    const Fd marker = listen_on_loopback(0);  // The host's kernel sees it unless gVisor has a stack of its own.
    report(channel, confine(receive<Confine>(channel)));
    receive<Observed>(channel);
  }
  run_sandbox(channel, children, false);
}

void run_init_in_container(Channel channel, const Fd& children) {
  report(channel, confine_and_survey(receive<Survey>(channel)));
  run_sandbox(channel, children, true);
  ::kill(-1, SIGKILL);  // So that the streams end, and their last bytes can be carried out.
}

void run_init(const std::vector<std::string>& arguments) {
  if (::getpid() != 1) throw Error("this program is started by Postern, as process 1 of a sandbox");
  const std::string mode = arguments.empty() ? "" : arguments[0];
  if (mode == oci_argument && ::fcntl(channel_fd, F_GETFD) < 0) {
    checked(::dup2(STDIN_FILENO, channel_fd), "take the channel");
    checked(::dup2(STDERR_FILENO, STDIN_FILENO), "take the channel");
  }
  checked(::close_range(channel_fd + 1, last_descriptor, 0), "close inherited descriptors");
  const Fd children = catch_signals({SIGCHLD});
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  if (mode == pod_argument) return run_init_in_container(channel_from_door(), children);
  if (mode != docker_argument) return run_init_on_host(mode == oci_argument, children);
  run_init_in_container(channel_over_stdio(arguments.at(1) != "off"), children);
  for (;;) ::pause();
}

}  // namespace
}  // namespace postern::init

int main(int count, char** arguments) {
  using namespace postern;
  try {
    if (count == 5 && std::string_view{arguments[1]} == "--connect") {
      init::connect_through_proxy(arguments[2], arguments[3], arguments[4]);
    } else if (count == 3 && std::string_view{arguments[1]} == init::move_argument) {
      init::move_into_layer(arguments[2]);
    } else if (const std::string name = name_of(arguments[0]); count == 5 && name.ends_with("idmap")) {
      init::map_own_id(name == "newgidmap", arguments[1], join({arguments[2], arguments[3], arguments[4]}, " "));
    } else if (name == "postern") {
      init::start_postern({arguments + 1, arguments + count});
    } else {
      init::run_init({arguments + 1, arguments + count});
    }
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(write_all(STDERR_FILENO, std::string("sandbox-init: ") + error.what() + '\n'));
    return 125;
  }
}
