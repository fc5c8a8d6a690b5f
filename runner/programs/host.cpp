#include "runner/programs/host.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "runner/programs/embedded.hpp"

namespace postern {
namespace {

constexpr std::array<std::string_view, 4> runtime_names{"bwrap", "runsc", "docker", "kubernetes"};

std::string find_program(const std::string& given, std::initializer_list<const char*> usual,
                         const std::string& package, const std::string& flag) {
  if (!given.empty()) return real_path(given);
  for (const char* path : usual) {
    if (::access(path, X_OK) == 0) return path;
  }
  throw Error(package + " is not installed; install the package " + package + ", or name the program with " + flag);
}

}  // namespace

std::string_view token(RuntimeKind runtime) { return runtime_names.at(static_cast<size_t>(runtime)); }

RuntimeKind runtime_of(const HostSettings& host) {
  const std::string name = lower(trim(host.runtime));
  const auto* found = std::ranges::find(runtime_names, name.empty() ? "bwrap" : name);
  if (found != runtime_names.end()) return static_cast<RuntimeKind>(found - runtime_names.begin());
  throw Refusal(ErrorCode::runtime_unavailable, "--runtime or SANDBOX_RUNTIME names " + quote(trim(host.runtime)) +
                                                    ", but there are only bwrap, runsc, docker and kubernetes");
}

bool wants_gvisor(const HostSettings& host) {
  const RuntimeKind runtime = runtime_of(host);
  if (!takes_image(runtime)) return runtime == RuntimeKind::runsc;
  throw Refusal(ErrorCode::runtime_unavailable,
                "this command tries only bwrap and runsc; `postern smoke` tries " + std::string(token(runtime)));
}

std::string find_runsc(const HostSettings& host) {
  return find_program(host.runsc, {"/usr/local/bin/runsc", "/usr/bin/runsc"}, "runsc", "--runsc");
}

std::string find_runc() {
  return find_program({}, {"/usr/sbin/runc", "/usr/bin/runc", "/usr/local/sbin/runc"}, "runc", "--runsc");
}

std::string find_bubblewrap(const BwrapSettings& settings) {
  return find_program(settings.program, {"/usr/bin/bwrap", "/usr/local/bin/bwrap"}, "bubblewrap", "--bwrap");
}

std::string find_chromium(const HostSettings& host) {
  return find_program(host.chromium, {"/usr/lib/chromium/chromium", "/usr/lib64/chromium-browser/chromium-browser"},
                      "chromium", "--chromium");
}

Hashes gvisor_hashes(const std::string& runsc) {
  const std::string program = real_path(runsc);  // It follows links to itself before it looks for the folder.
  Hashes hashes{{"runsc", sha256_of_file(program)}};
  const std::string folder = parent_of(program) + "/gvisor-bin";
  if (exists(folder)) hashes["gvisorBin"] = sha256_of_folder(folder);
  return hashes;
}

Hashes hashes_in_use(const HostSettings& host) {
  Hashes hashes = embedded_hashes();
  hashes.insert(service_hashes().begin(), service_hashes().end());
  hashes["postern"] = sha256_of_file("/proc/self/exe");
  const auto add_if_there = [&](const auto& find_hashes) {
    try {
      hashes.merge(find_hashes());
    } catch (const Error&) {
      // The probes say that it is missing.
    }
  };
  if (takes_image(runtime_of(host))) return hashes;
  if (wants_gvisor(host)) {
    add_if_there([&] { return gvisor_hashes(find_runsc(host)); });
  } else {
    add_if_there([&] { return Hashes{{"bubblewrap", sha256_of_file(find_bubblewrap(host.bwrap))}}; });
  }
  add_if_there([&] { return Hashes{{"chromium", sha256_of_file(find_chromium(host))}}; });
  return hashes;
}

}  // namespace postern
