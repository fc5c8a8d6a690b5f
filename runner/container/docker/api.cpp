#include "runner/container/docker/api.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "net/sockets/connect.hpp"

namespace postern {
namespace {

namespace json = boost::json;

// The versions of the API, after "1.", that the requests were written for. 41 is Docker 20.10.
constexpr unsigned oldest_version = 41;
constexpr unsigned newest_version = 44;

[[noreturn]] void throw_answer(HttpCall& call) {
  const json::value answer = read_json(call);
  throw Error("Docker says: " + printable(text_at(answer, answer.is_string() ? "" : "/message"), 1000));
}

// Without a terminal, output comes in pieces: the stream's number, three zeros, and a length, big end first.
void take_pieces(std::string& pending, std::string& output, std::string& errors) {
  std::string_view rest = pending;
  while (rest.size() >= 8) {
    size_t length = 0;
    for (const char c : rest.substr(4, 4)) length = length << 8 | static_cast<uint8_t>(c);
    if (length > max_api_answer_bytes) throw Error("Docker's stream is malformed");
    if (rest.size() < 8 + length) break;
    if (rest[0] == 1) output += rest.substr(8, length);
    if (rest[0] != 1) errors += rest.substr(8, length);
    rest.remove_prefix(8 + length);
  }
  pending.erase(0, pending.size() - rest.size());
}

std::string text_in_file(const std::string& path, std::string_view pointer) {
  boost::system::error_code malformed;
  const json::value file = json::parse(decode_text(read_file(path, max_api_answer_bytes), path), malformed);
  if (malformed) throw Error(path + " is not JSON");
  return text_at(file, pointer);
}

// As Docker's own client chooses it. Rootless Docker and Docker Desktop are found through a context.
std::string chosen_host() {
  if (std::string host = variable("DOCKER_HOST"); !host.empty()) return host;
  std::string folder = variable("DOCKER_CONFIG");
  if (folder.empty()) folder = variable("HOME") + "/.docker";
  std::string context = variable("DOCKER_CONTEXT");
  if (context.empty() && exists(folder + "/config.json"))
    context = text_in_file(folder + "/config.json", "/currentContext");
  if (context.empty() || context == "default") return "unix:///var/run/docker.sock";
  const std::string description = folder + "/contexts/meta/" + sha256(context) + "/meta.json";
  if (!exists(description)) throw Error("Docker has no context " + quote(context) + "; see `docker context ls`");
  return text_in_file(description, "/Endpoints/docker/Host");
}

}  // namespace

DockerApi::DockerApi() {
  refusing_as(ErrorCode::runtime_unavailable, [&] {
    const std::string host = chosen_host();
    if (!host.starts_with("unix://")) {
      throw Error("DOCKER_HOST or Docker's context names " + quote(host) +
                  ", which must begin with unix://, since shares are paths on this machine");
    }
    socket_ = host.substr(7);
    const HttpCall ping = send({"GET", "/_ping"});
    if (ping.head().find("libpod-api-version")) {
      throw Error("what listens at " + quote(socket_) +
                  " is Podman, which Postern does not support: it ignores the choice of runtime and refuses the "
                  "sandbox's mounts; use Docker, or --runtime runsc");
    }
    const std::string_view version = ping.head().find("api-version").value_or("1.0");
    const unsigned minor = parse_number<unsigned>(version.substr(version.find('.') + 1)).value_or(0);
    if (minor < oldest_version) throw Error("what listens at " + quote(socket_) + " is not Docker 20.10 or later");
    version_ = "/v1." + std::to_string(std::min(minor, newest_version));
  });
}

HttpCall DockerApi::send(HttpRequest request) const {
  request.target.insert(0, version_);
  Fd socket;
  try {
    socket = connect_to_path(socket_);
  } catch (const Error& error) {
    throw Error(std::string(error.what()) +
                "; is Docker running, and may you use it? DOCKER_HOST or Docker's context names its socket");
  }
  return {std::move(socket), std::nullopt, "docker", request};
}

json::value DockerApi::call(HttpRequest request, bool may_be_absent) const {
  HttpCall answer = send(std::move(request));
  if (answer.status() == 404 && may_be_absent) return nullptr;
  if (answer.status() / 100 != 2) throw_answer(answer);
  return read_json(answer);
}

Attachment DockerApi::attach(const std::string& name) const {
  HttpCall call = send({"POST", "/containers/" + name + "/attach?stream=1&stdin=1&stdout=1&stderr=1", "",
                        "Connection: Upgrade\r\nUpgrade: tcp\r\n"});
  if (call.status() != 101) throw_answer(call);
  const auto demultiplex = [pending = std::string{}](std::string& piece, std::string& errors) mutable {
    pending += std::exchange(piece, {});
    take_pieces(pending, piece, errors);
  };
  return attach_to(std::move(call), demultiplex, nullptr);
}

// The engine hears of the kernel's kill a moment after it.
ExitCause DockerApi::exit_cause_of(const std::string& name) {
  for (const Deadline give_up = Clock::now() + std::chrono::seconds{3};;
       std::this_thread::sleep_for(std::chrono::milliseconds{50})) {
    const json::value state = value_at(call({"GET", "/containers/" + name + "/json"}), "/State");
    if (value_at(state, "/OOMKilled") == true) return ExitCause::out_of_memory;
    if (value_at(state, "/Running") != true || Clock::now() > give_up)
      return number_at(state, "/ExitCode") == 128 + SIGKILL ? ExitCause::killed : ExitCause::unknown;
  }
}

void DockerApi::remove(const std::string& name, bool /*may_be_running*/) {
  call({"DELETE", "/containers/" + name + "?force=1&v=1"}, true);
}

}  // namespace postern
