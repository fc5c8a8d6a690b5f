#include "base/helper.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/failure_text.hpp"
#include "base/file.hpp"
#include "base/privilege.hpp"
#include "base/sanitizer.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr std::array<std::string_view, 4> kind_names{"proxy", "router", "credentials", "spawner"};
constexpr int channel_fd = 3;
constexpr std::chrono::seconds exit_timeout{10};  // A proxy may still be writing its audit log.

std::vector<std::string> helper_environment() {
  std::vector<std::string> variables = current_environment();
  std::erase_if(variables, [](const std::string& entry) {
    return !entry.starts_with("OPENSSL_CONF=") &&
           !(has_sanitizer && entry.find("SAN_OPTIONS=") != std::string::npos);
  });
  return variables;
}

}  // namespace

std::optional<HelperKind> parse_helper_kind(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  if (found == kind_names.end()) return std::nullopt;
  return static_cast<HelperKind>(found - kind_names.begin());
}

std::string Confinement::failure() const {
  std::vector<std::string> missing;
  if (!without_landlock.empty() && !may_lack_landlock)
    missing.push_back("no Landlock: " + printable(without_landlock));
  if (!without_seccomp.empty()) missing.push_back("no seccomp: " + printable(without_seccomp));
  return join(missing, ", and ");
}

std::string try_to_confine(const std::function<void()>& step) {
  if (has_sanitizer) return "a sanitizer needs what it would take";
  try {
    step();
    return {};
  } catch (const std::exception& error) {
    return failure_text(error);
  }
}

Confinement confine_to_descriptors(std::string_view seccomp_program) {
  Confinement confinement{"it can open no file", {}, true};
  confinement.without_seccomp = try_to_confine([&] {
    install_seccomp_program(seccomp_program);
    if (Fd{::open("/", O_PATH | O_CLOEXEC)} || Fd{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)})
      throw Error("it was applied, but has no effect");
  });
  return confinement;
}

// This does not fork, since the caller would then take a page fault for each page that it writes again.
Child execute_helper(HelperKind kind, const Channel& channel) {
  const std::vector<std::string> arguments{"postern", "helper",
                                           std::string(kind_names.at(static_cast<size_t>(kind)))};
  const auto require = [&](int error) {
    if (error != 0) throw SystemError("execute the helper " + arguments.back(), error);
  };
  posix_spawn_file_actions_t files;
  require(::posix_spawn_file_actions_init(&files));
  const std::unique_ptr<posix_spawn_file_actions_t, FreeWith<::posix_spawn_file_actions_destroy>> owner{&files};
  require(::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0));
  require(::posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO));
  require(::posix_spawn_file_actions_adddup2(&files, channel.fd(), channel_fd));
  require(::posix_spawn_file_actions_addclosefrom_np(&files, channel_fd + 1));

  // The terminal's signals must not reach it, since its parent says when to end.
  posix_spawnattr_t attributes;
  require(::posix_spawnattr_init(&attributes));
  sigset_t signals;
  ::sigemptyset(&signals);
  require(::posix_spawnattr_setsigmask(&attributes, &signals));
  ::sigfillset(&signals);
  require(::posix_spawnattr_setsigdefault(&attributes, &signals));
  require(
      ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

  // This very program, even if an upgrade has replaced the file.
  pid_t pid = 0;
  require(::posix_spawn(&pid, "/proc/self/exe", &files, &attributes, c_strings(arguments).data(),
                        c_strings(helper_environment()).data()));
  return Child::adopt(pid);
}

HelperProcess HelperProcess::start(HelperKind kind) {
  auto [ours, theirs] = Channel::make_pair();
  Child child = execute_helper(kind, theirs);
  Fd process = child.ended_fd() >= 0 ? duplicate(child.ended_fd()) : Fd{};
  return {std::move(ours), std::move(process), std::move(child)};
}

HelperProcess::HelperProcess(Channel channel, Fd process, Child child)
    : channel_(std::move(channel)), process_(std::move(process)), child_(std::move(child)) {}

HelperProcess::~HelperProcess() {
  channel_.close();
  try {
    if (child_.pid() != 0) {
      child_.wait(Clock::now() + exit_timeout);
    } else if (process_) {
      wait_readable(process_.get(), Clock::now() + exit_timeout);
    }
  } catch (const Error&) {
    // Then it is killed without waiting.
  }
  kill();
}

void HelperProcess::kill() const {
  if (process_) signal_process(process_, SIGKILL);
}

Channel enter_helper() {
  if (::fcntl(channel_fd, F_GETFD) < 0) throw Error("a helper is started by Postern itself");
  ::prctl(PR_SET_NAME, "postern");  // It would be "exe".
  return Channel{Fd{channel_fd}};
}

void drop_helper_privilege(uid_t user_under_root) {
  if (is_host_root() && has_capability(CAP_SETUID)) become_user(user_under_root, user_under_root);
  drop_capabilities();
  checked(::prctl(PR_SET_DUMPABLE, 0), "shield a helper from tracing");
}

}  // namespace postern
