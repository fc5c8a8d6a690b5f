#include "tools/cli/live/control_server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "runner/attest/attestation.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr auto message_timeout = 10s;

// Which of them are readable, once any is.
template <size_t Count>
std::array<bool, Count> await_any(const std::array<int, Count>& descriptors) {
  std::array<pollfd, Count> watched{};
  for (size_t i = 0; i < Count; ++i) watched.at(i) = {descriptors.at(i), POLLIN, 0};
  while (::poll(watched.data(), Count, -1) < 0) {
    if (errno != EINTR && errno != ENOMEM) throw_errno("wait for a client");
  }
  std::array<bool, Count> readable{};
  for (size_t i = 0; i < Count; ++i) readable.at(i) = watched.at(i).revents != 0;
  return readable;
}

void require_outsider(const Fd& proof) {
  const std::optional<struct stat> shown = proof ? stat_at("", AT_EMPTY_PATH, proof.get()) : std::nullopt;
  const std::optional<struct stat> ours = stat_at("/proc/self/ns/pid", 0);
  if (!shown || !ours || shown->st_dev != ours->st_dev || shown->st_ino != ours->st_ino)
    throw Refusal(ErrorCode::unauthorized,
                  "a run obeys only processes of the process namespace that it was started in");
}

}  // namespace

ControlServer::ControlServer(const ControlSocket& socket, const RunSpec& spec, Sandbox& sandbox, LiveRules* rules)
    : spec_(spec),
      sandbox_(sandbox),
      rules_(rules),
      acceptor_([this, &socket] { accept_all(socket.listener()); }) {}

ControlServer::~ControlServer() {
  static_cast<void>(write_all(stop_.write.get(), "."));
  acceptor_.join();
}

void ControlServer::accept_all(const Fd& listener) {
  for (;;) {
    try {
      if (await_any(std::array{stop_.read.get(), listener.get()})[0]) return;
      const auto client = std::make_shared<Channel>(
          Fd{checked(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept")});
      if (!clients_.start([this, client] { serve(*client); }))
        static_cast<void>(client->send<live::Answer>(Failed{"the run has 256 commands and watchers already"}));
    } catch (const std::exception&) {
      std::this_thread::sleep_for(50ms);  // Descriptors or memory have run out.
    }
  }
}

void ControlServer::serve(const Channel& client) {
  live::Answer result;
  try {
    if (await_any(std::array{stop_.read.get(), client.fd()})[0]) return;
    const std::optional<live::Request> request = client.receive<live::Request>(Clock::now() + message_timeout);
    if (!request) return;
    require_outsider(request->proof);
    result = std::visit([&](const auto& content) { return answer(content, client); }, request->content);
  } catch (const std::exception& error) {
    result = Failed::of(error);
  }
  static_cast<void>(client.send<live::Answer>(result));
}

live::Answer ControlServer::answer(const live::Describe& /*request*/, const Channel& /*client*/) const {
  return live::Description{
      spec_.sandbox.workspace_keeps_path ? spec_.sandbox.workspace : "",
      spec_.is_session ? std::vector<std::string>{"(mcp)"} : spec_.process.command,
      std::chrono::floor<std::chrono::milliseconds>(started_.time_since_epoch()), !spec_.sandbox.layers.empty(),
      rules_ != nullptr && spec_.ask_timeout ? rules_->observe(UINT64_MAX).questions : std::vector<Question>{}};
}

live::Answer ControlServer::answer(const live::ChangeRule& request, const Channel& /*client*/) const {
  if (rules_ == nullptr) throw Error("the run's rules cannot change: its network is off, or it is in a cluster");
  return rules_->change(request);
}

live::Answer ControlServer::answer(const live::Observe& request, const Channel& /*client*/) const {
  return rules_ != nullptr ? rules_->observe(request.last_event) : control::Activity{};
}

live::Answer ControlServer::answer(const live::Execute& request, const Channel& client) const {
  ProcessSpec spec{
      request.command, request.environment, {request.terminal, request.errors_join_output}, spec_.process.folder};
  spec.environment.insert(spec_.process.environment.begin(), spec_.process.environment.end());
  if (spec_.sandbox.workspace_keeps_path && is_within(request.callers_folder, spec_.sandbox.workspace))
    spec.folder = request.callers_folder;
  spec.secret_names = request.secret_names;
  if (spec_.attestation) spec_.attestation->note_command(spec);
  const std::unique_ptr<Process> process = sandbox_.start_process(spec);
  Streams streams = process->take_streams();
  if (!client.send<live::Answer>(
          live::Started{std::move(streams.input), std::move(streams.output), std::move(streams.errors)}))
    return live::Exited{};
  for (;;) {
    const auto [has_ended, is_stopped, has_request] =
        await_any(std::array{process->ended_fd(), stop_.read.get(), client.fd()});
    if (has_ended || is_stopped) break;
    const std::optional<live::ProcessRequest> next =
        client.receive<live::ProcessRequest>(Clock::now() + message_timeout);
    if (!next) return live::Exited{};
    if (const auto* signal = std::get_if<live::SendSignal>(&*next)) process->signal(signal->signal);
    if (const auto* resize = std::get_if<live::ResizeTerminal>(&*next)) process->resize_terminal(resize->size);
  }
  const std::optional<RunResult> result = process->wait(Clock::now() + 1s);
  if (!result || result->outcome == Outcome::cancelled)
    return live::Exited{128 + SIGKILL, Failed{"the run has ended, and the command with it", ErrorCode::cancelled}};
  return live::Exited{result->exit_code, result->error
                                             ? std::optional{Failed{result->error->message, result->error->code}}
                                             : std::nullopt};
}

}  // namespace postern
