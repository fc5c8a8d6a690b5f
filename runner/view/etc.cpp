#include "runner/view/etc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/view/packaged_settings.hpp"

namespace postern {
namespace {

// What is made on the host, and so is in no package, and what toolchains need on hosts without dpkg.
// Never a whole folder that also holds keys or credentials, such as /etc/ssl or /etc/maven.
constexpr std::array folders_from_host{"alternatives",
                                       "terminfo",
                                       "fonts",
                                       "ssl/certs",
                                       "pki/tls/certs",
                                       "pki/java",
                                       "pki/ca-trust/extracted",
                                       "ca-certificates/extracted",
                                       "crypto-policies",
                                       "maven/logging",
                                       "chromium.d",
                                       "java",
                                       "php.d"};

std::string ssh_configuration(const Endpoint& proxy) {
  return fmt::format(
      "Host * !localhost !127.0.0.1 !::1\n"
      "  ProxyCommand {} --connect {} '%h' %p\n"
      "  StrictHostKeyChecking accept-new\n",
      init::program_path, proxy.text());
}

// Programs take the zone's name from the link.
void add_time_zone(View& view) {
  const std::string path = "/etc/localtime";
  if (!exists(path)) return;
  const std::string real = real_path(path);
  if (is_within(real, "/usr")) view.links.push_back({path, real});
  if (!is_within(real, "/usr")) view.mounts.push_back({real, path});
}

// The bundle may be a link to a place that the sandbox does not see.
void add_certificate_bundle(View& view) {
  const std::string bundle = "/etc/ssl/certs/ca-certificates.crt";
  if (!exists(bundle)) return;
  const std::string real = real_path(bundle);
  const auto shows_it = [&](const View::Mount& mount) { return is_within(real, mount.path); };
  if (std::ranges::none_of(view.mounts, shows_it) && parent_of(real) != real_path(parent_of(bundle)))
    view.mounts.push_back({real, real});
}

// What the view has already takes the place of a packaged file.
void add_packaged_settings(View& view) {
  PackagedSettings settings = read_packaged_settings(etc_files_from_host());
  View ours;  // The packaged ones do not clash with each other, so they need not be compared.
  std::tie(ours.files, ours.links, ours.mounts) = std::tie(view.files, view.links, view.mounts);
  for (View::File& file : settings.files) {
    if (ours.is_free(file.path)) view.files.push_back(std::move(file));
  }
  std::ranges::copy_if(settings.links, std::back_inserter(view.links),
                       [&](const View::Link& link) { return ours.is_free(link.path); });
}

}  // namespace

std::vector<std::string> etc_files_from_host() {
  return {"/etc/ld.so.cache",   "/etc/os-release",      "/etc/debian_version",   "/etc/protocols",
          "/etc/services",      "/etc/mime.types",      "/etc/inputrc",          "/etc/manpath.config",
          "/etc/ssl/cert.pem",  "/etc/ssl/openssl.cnf", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
          "/etc/maven/m2.conf", "/etc/timezone"};
}

void add_etc(View& view, const NetworkEvidence& network) {
  const auto write = [&](const char* name, std::string content) {
    view.files.push_back({std::string("/etc/") + name, std::move(content)});
  };
  write("passwd", fmt::format("root:x:0:0::/root:/usr/sbin/nologin\nsandbox:x:{0}:{0}::{1}:/bin/sh\n"
                              "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n",
                              init::workload_user, sandbox_home));
  write("group", fmt::format("root:x:0:\nsandbox:x:{}:\nnogroup:x:65534:\n", init::workload_user));
  write("machine-id", random_id() + random_id() + '\n');
  write("hostname", "sandbox\n");
  write("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n");
  if (network.synthetic_range) {
    write("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    // The stub answers at once, so a query that gets no answer was lost in a burst.
    write("resolv.conf",
          fmt::format("nameserver {}\noptions timeout:1 attempts:5\n", network.proxy->address.text()));
  } else {
    write("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n");
    write("resolv.conf", "# This sandbox has no DNS. The proxy resolves names.\n");
  }
  if (network.proxy) write("ssh/ssh_config", ssh_configuration(*network.proxy));
  view.links.push_back({"/etc/mtab", "/proc/self/mounts"});

  std::vector<std::string> names{folders_from_host.begin(), folders_from_host.end()};
  for (const std::string& name : list_folder("/etc")) {
    if (name.starts_with("java") && name.ends_with("-openjdk")) names.push_back(name);
  }
  for (const std::string& name : names) {
    const std::string path = "/etc/" + name;
    if (exists(path)) view.mounts.push_back({real_path(path), path});
  }

  add_time_zone(view);
  add_certificate_bundle(view);
  if (!view.beneath_etc) add_packaged_settings(view);
}

}  // namespace postern
