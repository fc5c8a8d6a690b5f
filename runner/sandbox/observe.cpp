#include "runner/sandbox/observe.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <bit>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr size_t max_table_bytes = size_t{64} << 20;

std::string_view field(std::string_view status, const std::string& name) {
  if (const size_t start = status.find('\n' + name + ':'); start != std::string_view::npos) {
    status.remove_prefix(start + 1);
    return split(take_until(status, '\n'), "\t").at(1);
  }
  throw Error(fmt::format("/proc does not show a process's {}; Linux 5.14 or later is needed", name));
}

uint64_t number(std::string_view status, const std::string& name) {
  return parse_number<uint64_t>(field(status, name)).value_or(0);
}

// What both Linux and gVisor show.
void read_tables(std::string_view status, std::string_view devices, std::string_view routes,
                 ProcessEvidence& seen) {
  seen.capabilities = {{"inheritable", std::string(field(status, "CapInh"))},
                       {"permitted", std::string(field(status, "CapPrm"))},
                       {"effective", std::string(field(status, "CapEff"))},
                       {"bounding", std::string(field(status, "CapBnd"))}};
  seen.seccomp_mode = number(status, "Seccomp");
  seen.interfaces.clear();
  for (const std::string_view line : split(devices, "\n")) {
    if (const size_t colon = line.find(':'); colon != std::string_view::npos)
      seen.interfaces.emplace_back(trim(line.substr(0, colon)));
  }
  seen.routes.clear();
  for (const std::string_view line : split(routes, "\n")) {
    const std::vector<std::string_view> columns = split(line, "\t ");
    const std::optional<uint32_t> destination = parse_number<uint32_t>(columns.at(1), 16);
    if (!destination) continue;  // The heading.
    const auto bits = static_cast<unsigned>(std::popcount(parse_number<uint32_t>(columns.at(7), 16).value_or(0)));
    seen.routes.emplace_back(Address::v4(ntohl(*destination)), bits);
    seen.default_route |= bits == 0;
  }
}

std::string table_of(pid_t pid, const char* name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name), max_table_bytes);
}

}  // namespace

ProcessEvidence observe_process(pid_t pid) {
  ProcessEvidence seen;
  for (const std::string kind : {"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"}) {
    struct stat status {};
    checked(::stat(fmt::format("/proc/{}/ns/{}", pid, kind).c_str(), &status), "observe the sandbox's namespace",
            kind);
    seen.namespaces[kind] = status.st_ino;
  }
  const std::string status = table_of(pid, "status");
  read_tables(status, table_of(pid, "net/dev"), table_of(pid, "net/route"), seen);
  seen.capabilities["ambient"] = field(status, "CapAmb");
  seen.host_user = number(status, "Uid");
  seen.no_new_privileges = number(status, "NoNewPrivs") == 1;
  seen.seccomp_filters = number(status, "Seccomp_filters");
  return seen;
}

SeenInGvisor observe_gvisor(const init::Confined& report) {
  if (!report.is_gvisor) throw Error("what runsc has started is not gVisor");
  SeenInGvisor seen{observe_process(report.sender.pid)};
  if (seen.init.seccomp_filters <= observe_process(::getpid()).seccomp_filters)
    throw Error("gVisor's own seccomp filter is not in place");
  seen.init.no_new_privileges &= report.no_new_privileges;
  seen.init.seccomp_filters = report.seccomp_filters;
  read_tables(report.status, report.devices, report.routes, seen.init);
  const std::string kernels_sockets = table_of(report.sender.pid, "net/tcp");
  seen.has_own_stack = split(kernels_sockets, "\n").size() == 1;  // The heading, and not init's listener.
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
  return missing_confinement(sandbox, outside.seccomp_filters + added_filters);
}

std::string missing_confinement(const ProcessEvidence& sandbox, uint64_t filters) {
  if (sandbox.host_user == 0) return "it runs as root";
  for (const auto& [set, mask] : sandbox.capabilities) {
    if (mask.find_first_not_of('0') != std::string::npos) return "its " + set + " capabilities are not empty";
  }
  if (!sandbox.no_new_privileges) return "it may gain privileges";
  if (sandbox.seccomp_mode != SECCOMP_MODE_FILTER || sandbox.seccomp_filters < filters) {
    return "its seccomp filters are not in place";
  }
  return {};
}

ProcessEvidence observe_from_within(std::string_view status, std::string_view devices, std::string_view routes) {
  ProcessEvidence seen;
  read_tables(status, devices, routes, seen);
  seen.host_user = number(status, "Uid");
  if (status.find("Seccomp_filters:") != std::string_view::npos)
    seen.seccomp_filters = number(status, "Seccomp_filters");
  return seen;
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
