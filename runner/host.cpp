#include "runner/host.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "runner/embedded.hpp"
#include "runner/hash.hpp"

namespace postern {
namespace {

std::string find_program(const std::string& given, std::initializer_list<const char*> usual,
                         const std::string& package, const std::string& flag) {
  if (!given.empty()) return real_path(given);
  for (const char* path : usual) {
    if (exists(path)) return path;
  }
  throw Error(package + " is not installed; install the package " + package + ", or name the program with " + flag);
}

}  // namespace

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
  add_if_there("bubblewrap", [&] { return find_bubblewrap(host.bwrap); });
  add_if_there("chromium", [&] { return find_chromium(host); });
  return hashes;
}

}  // namespace postern
