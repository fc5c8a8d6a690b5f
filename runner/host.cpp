#include "runner/host.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/embedded.hpp"
#include "runner/hash.hpp"

namespace postern {
namespace {

std::string find_program(const std::string& given, std::initializer_list<const char*> usual,
                         const std::string& package, const std::string& flag) {
  if (!given.empty()) return real_path(given);
  for (const char* path : usual) {
    if (::access(path, X_OK) == 0) return path;
  }
  throw Error(package + " is not installed; install the package " + package + ", or name the program with " + flag);
}

}  // namespace

bool wants_gvisor(const HostSettings& host) {
  const std::string_view name = trim(host.runtime);
  if (equal_ignoring_case(name, "runsc")) return true;
  if (name.empty() || equal_ignoring_case(name, "bwrap")) return false;
  throw Refusal("runtime_unavailable",
                "--runtime or SANDBOX_RUNTIME names " + quote(name) + ", but there are only bwrap and runsc");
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

Hashes hashes_in_use(const HostSettings& host) {
  Hashes hashes = embedded_hashes();
  hashes.insert(service_hashes().begin(), service_hashes().end());
  hashes["postern"] = sha256_of_file("/proc/self/exe");
  const auto add_if_there = [&](const char* name, const auto& find) {
    try {
      hashes.emplace(name, sha256_of_file(find()));
    } catch (const Error&) {
      // The probes say that it is missing.
    }
  };
  if (wants_gvisor(host)) {
    add_if_there("runsc", [&] { return find_runsc(host); });
  } else {
    add_if_there("bubblewrap", [&] { return find_bubblewrap(host.bwrap); });
  }
  add_if_there("chromium", [&] { return find_chromium(host); });
  return hashes;
}

}  // namespace postern
