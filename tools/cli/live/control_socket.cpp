#include "tools/cli/live/control_socket.hpp"

#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "net/sockets/connect.hpp"
#include "runner/project/own_folders.hpp"
#include "runner/view/mounts.hpp"

namespace postern {
namespace {

constexpr std::string_view suffix = ".sock";
constexpr size_t sockets_before_sweep = 64;

// By way of a descriptor, since a socket's path may have only 107 bytes.
std::string path_in(const Fd& folder, const std::string& name) { return path_of_descriptor(folder) + '/' + name; }

// While it is locked, no socket in it is between being bound and listening.
Fd lock_folder() {
  Fd folder = open_file(control_folder(), O_RDONLY | O_DIRECTORY);
  checked(::flock(folder.get(), LOCK_EX), "lock the folder of control sockets");
  return folder;
}

// If not, a crash has left it, and it is removed.
bool is_live(const Fd& folder, const std::string& name) {
  try {
    connect_to_path(path_in(folder, name), "connect to", SOCK_NONBLOCK);
    return true;
  } catch (const SystemError& error) {
    if (error.number() == ECONNREFUSED) ::unlinkat(folder.get(), name.c_str(), 0);
    return error.number() != ECONNREFUSED && error.number() != ENOENT;
  }
}

std::vector<std::string> names_in(const Fd& folder) {
  std::vector<std::string> names = list_folder(path_of_descriptor(folder));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(suffix); });
  return names;
}

}  // namespace

ControlSocket::ControlSocket(const std::string& id) : folder_(lock_folder()), name_(id + std::string(suffix)) {
  if (const std::vector<std::string> names = names_in(folder_); names.size() >= sockets_before_sweep) {
    for (const std::string& name : names) is_live(folder_, name);
  }
  if (exists(path_in(folder_, name_)) && is_live(folder_, name_)) throw Error("another live run has the id " + id);
  listener_ = bind_to_path(path_in(folder_, name_));
  checked(::listen(listener_.get(), SOMAXCONN), "listen on", name_);
  ::flock(folder_.get(), LOCK_UN);
}

ControlSocket::~ControlSocket() { ::unlinkat(folder_.get(), name_.c_str(), 0); }

std::vector<std::string> list_live_runs() {
  const Fd folder = lock_folder();
  std::vector<std::string> ids;
  for (const std::string& name : names_in(folder)) {
    if (is_live(folder, name)) ids.push_back(name.substr(0, name.size() - suffix.size()));
  }
  std::ranges::sort(ids);
  return ids;
}

std::string complete_id(const std::string& given, const std::vector<std::string>& ids, const std::string& kind) {
  if (std::ranges::count(ids, given) != 0) return given;
  std::vector<std::string> found = ids;
  std::erase_if(found, [&](const std::string& id) { return given.empty() || !id.starts_with(given); });
  if (found.empty()) throw Error("there is no " + kind + ' ' + quote(given) + "; see `postern ps`");
  if (found.size() > 1) throw Error(quote(given) + " could be any of " + join(found, ", "));
  return found[0];
}

RunCall::RunCall(const std::string& id, decltype(live::Request::content) request) : id_(id) {
  const Fd folder = open_file(control_folder(), O_PATH | O_DIRECTORY);
  channel_ = Channel{
      connect_to_path(path_in(folder, id + std::string(suffix)), "reach the run " + id + " at", SOCK_NONBLOCK)};
  if (!channel_.send<live::Request>({open_file("/proc/self/ns/pid", O_RDONLY), std::move(request)}))
    throw SystemError("reach the run " + id, EPIPE);
}

live::Answer RunCall::receive(Clock::duration timeout) const {
  const Deadline deadline = Clock::now() + timeout;
  if (!wait_readable(channel_.fd(), deadline)) throw Error("the run " + id_ + " does not answer; is it suspended?");
  std::optional<live::Answer> answer = channel_.receive<live::Answer>(deadline);
  if (!answer) throw SystemError("reach the run " + id_, EPIPE, "it has ended");
  return std::move(*answer);
}

}  // namespace postern
