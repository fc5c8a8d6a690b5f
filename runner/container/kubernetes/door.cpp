#include "runner/container/kubernetes/door.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <future>

#include "allowlist/grant.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "net/sockets/connect.hpp"
#include "net/sockets/listen.hpp"
#include "net/sockets/reach.hpp"
#include "runner/container/common/own_program.hpp"
#include "runner/container/kubernetes/door_proxy.hpp"
#include "runner/container/kubernetes/door_relay.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/inside/protocol/multiplexer.hpp"
#include "runner/inside/protocol/rendezvous.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/sandbox/environment.hpp"

namespace postern::door {
namespace {

constexpr std::chrono::seconds proxy_answer_time{40};  // The proxy gives a resolver 15 seconds.

std::string grant_line(const ProxyAccess& access) { return std::string(grant_line_start) + access.token + "\r\n"; }

Answer answer(const Greet& /*request*/) { return Greeting{protocol_version, embedded_hashes()}; }

Answer answer(const TryToReach& request) {
  std::vector<std::future<bool>> tries;
  for (const Destination& each : request.destinations)
    tries.push_back(std::async(std::launch::async, each.is_dns ? answers_dns : takes_connections, each.endpoint,
                               Clock::now() + request.timeout));
  Reached reached;
  for (size_t i = 0; i < tries.size(); ++i) {
    if (tries[i].get()) reached.destinations.push_back(request.destinations[i]);
  }
  return reached;
}

Answer answer(const TryProxy& request) {
  try {
    const Fd socket = connect_to(request.access.proxy, Clock::now() + proxy_timeout);
    if (!write_all(socket.get(), fmt::format("{0}CONNECT {1} HTTP/1.1\r\nHost: {1}\r\nConnection: close\r\n\r\n",
                                             grant_line(request.access), request.target)))
      throw_errno("write to the proxy");
    std::string text;
    const Deadline deadline = Clock::now() + proxy_answer_time;
    while (text.size() < 1024 && !text.starts_with("HTTP/1.1 200") && read_some(socket.get(), text, deadline)) {
    }
    return ProxyAnswer{text};
  } catch (const Error& error) {
    return ProxyAnswer{error.what()};
  }
}

Answer answer(const StartRelay& request) {
  std::thread{relay_to_proxy, listen_at(container_proxy()), request.access.proxy, grant_line(request.access)}
      .detach();
  return Done{};
}

Answer answer(const StartOwnProxy& request) { return start_own_proxy(request); }

Answer answer(const AddFiles& request) {
  for (const auto& [path, content] : request.files) create_file(path, content, 0444);
  for (const auto& [path, target] : request.links) checked(::symlink(target.c_str(), path.c_str()), "create", path);
  if (!request.has_own_program) return Done{};
  make_folder(init::postern_folder, 0755);
  for (const auto& [path, source] : own_program_files()) std::filesystem::copy_file(source, path);
  return Done{};
}

Answer answer(const Admit& /*request*/) { return Done{}; }

// Until the launcher says Admit.
void answer_launcher(const Channel& launcher) {
  for (bool is_admitted = false; !is_admitted;) {
    const std::optional<Request> request = launcher.receive<Request>(Clock::now() + rendezvous_time);
    if (!request || !launcher.send<Answer>(std::visit([](const auto& each) { return answer(each); }, *request)))
      throw Error("the launcher is gone");
    is_admitted = std::holds_alternative<Admit>(*request);
  }
}

}  // namespace

void install() {
  ::umask(0);
  create_file(init::program_path, sandbox_init_program(), 0555);
  create_file(init::canary_path, init::canary_text, 0444);
  create_file(shell::program_path, capability_shell_program(), 0555);
  make_folder(shell::programs_folder, 0755);
}

void keep() {
  raise_descriptor_limit();
  end_on_signals();
  ::umask(0);
  Fd listener = listen_on_door_socket();
  Channel init;
  Channel exec;
  Wire wire;
  for (const Deadline give_up = Clock::now() + rendezvous_time; init.fd() < 0 || exec.fd() < 0;) {
    if (!wait_readable(listener.get(), give_up)) throw Error("no launcher has come for this Pod");
    Channel peer{Fd{checked(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept a connection")}};
    std::optional<Arrival> arrival = peer.receive<Arrival>(give_up);
    if (!arrival) continue;
    auto* streams = std::get_if<ExecArrives>(&*arrival);
    if (streams != nullptr) wire = {std::move(streams->input), std::move(streams->output)};
    (streams != nullptr ? exec : init) = std::move(peer);
  }
  listener.reset();

  auto [ours, multiplexers] = make_socket_pair();
  Multiplexer multiplexer{Multiplexer::Side::inside, std::move(wire), Channel{std::move(multiplexers)}};
  std::thread{[launcher = Channel{std::move(ours)}, init = std::move(init)] {
    try {
      answer_launcher(launcher);
      static_cast<void>(init.send<LaunchersChannel>({duplicate(launcher.fd())}));
    } catch (const std::exception& error) {
      static_cast<void>(launcher.send<Answer>(Failed::of(error)));
    }
  }}.detach();
  multiplexer.run();
  // The engine drops what the exec has not passed on when this container ends. The launcher hangs up once it has
  // all.
  wait_for(exec.fd(), POLLRDHUP, Clock::now() + Multiplexer::max_silence);
}

void enter() {
  const Channel door = connect_to_door(ExecArrives{duplicate(STDIN_FILENO), duplicate(STDOUT_FILENO)});
  std::array<pollfd, 2> ends{{{door.fd(), POLLIN, 0}, {STDIN_FILENO, POLLRDHUP, 0}}};
  while (::poll(ends.data(), ends.size(), -1) < 0) {
  }
}

}  // namespace postern::door
