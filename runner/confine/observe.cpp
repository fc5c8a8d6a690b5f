#include "runner/confine/observe.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr size_t max_table_bytes = size_t{64} << 20;

void observe_status(const std::string& folder, ProcessEvidence& seen) {
  const std::string status = read_file(folder + "/status", max_table_bytes);
  const auto field = [&](const std::string& name) {
    for (const std::string_view line : split(status, "\n")) {
      if (line.starts_with(name + ':')) return split(line, "\t").at(1);
    }
    throw Error(fmt::format("{}/status does not show {}; Linux 5.14 or later is needed", folder, name));
  };
  const auto number = [&](const std::string& name) { return parse_number<uint64_t>(field(name)).value_or(0); };
  seen.capabilities = {{"inheritable", std::string(field("CapInh"))},
                       {"permitted", std::string(field("CapPrm"))},
                       {"effective", std::string(field("CapEff"))},
                       {"bounding", std::string(field("CapBnd"))},
                       {"ambient", std::string(field("CapAmb"))}};
  seen.host_user = number("Uid");
  seen.no_new_privileges = number("NoNewPrivs") == 1;
  seen.seccomp_mode = number("Seccomp");
  seen.seccomp_filters = number("Seccomp_filters");
}

void observe_network(const std::string& folder, ProcessEvidence& seen) {
  const std::string devices = read_file(folder + "/net/dev", max_table_bytes);
  for (const std::string_view line : split(devices, "\n")) {
    if (const size_t colon = line.find(':'); colon != std::string_view::npos)
      seen.interfaces.emplace_back(trim(line.substr(0, colon)));
  }
  const std::string routes = read_file(folder + "/net/route", max_table_bytes);
  for (const std::string_view line : split(routes, "\n"))
    seen.default_route |= split(line, "\t").at(1) == "00000000";
}

}  // namespace

ProcessEvidence observe_process(pid_t pid) {
  const std::string folder = fmt::format("/proc/{}", pid);
  ProcessEvidence seen;
  for (const std::string kind : {"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"}) {
    struct stat status {};
    checked(::stat(fmt::format("{}/ns/{}", folder, kind).c_str(), &status), "observe the sandbox's namespace",
            kind);
    seen.namespaces[kind] = status.st_ino;
  }
  observe_status(folder, seen);
  observe_network(folder, seen);
  return seen;
}

std::string missing_protection(const ProcessEvidence& sandbox, const ProcessEvidence& outside,
                               uint64_t network_namespace, uint64_t added_filters) {
  for (const auto& [kind, id] : sandbox.namespaces) {
    if (id == outside.namespaces.at(kind)) return "it has no " + kind + " namespace of its own";
  }
  if (sandbox.namespaces.at("net") != network_namespace)
    return "it is not in the network namespace that was made for it";
  if (sandbox.default_route) return "it has a default route";
  if (sandbox.host_user == 0) return "it runs as root";
  for (const auto& [set, mask] : sandbox.capabilities) {
    if (mask.find_first_not_of('0') != std::string::npos) return "its " + set + " capabilities are not empty";
  }
  if (!sandbox.no_new_privileges) return "it may gain privileges";
  if (sandbox.seccomp_mode != SECCOMP_MODE_FILTER ||
      sandbox.seccomp_filters < outside.seccomp_filters + added_filters) {
    return "its seccomp filters are not in place";
  }
  return {};
}

DiskUse observe_tmpfs(const Fd& folder) {
  struct statfs status {};
  checked(::fstatfs(folder.get(), &status), "measure a folder of the sandbox");
  if (status.f_type != TMPFS_MAGIC || status.f_blocks == 0 || status.f_files == 0)
    throw Error("a folder of the sandbox is not bounded");
  const auto block = static_cast<uint64_t>(status.f_bsize);
  return {status.f_blocks * block, status.f_files, (status.f_blocks - status.f_bfree) * block,
          status.f_files - status.f_ffree};
}

}  // namespace postern
