#include "runner/spec/spec.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

uint64_t machine_memory() { return static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)); }

void require(bool holds, const std::string& problem) {
  if (!holds) throw Refusal(ErrorCode::bad_request, problem);
}

bool has_nul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

void validate_environment(const ProcessSpec& process) {
  for (const auto& [name, value] : process.environment) {
    require(!name.empty() && name.find('=') == std::string::npos && !has_nul(name),
            quote(name) + " is not a variable's name");
    require(!has_nul(value), "the variable " + quote(name) + " holds a NUL byte");
  }
}

}  // namespace

uint64_t Limits::memory_or_default() const { return memory_bytes.value_or(machine_memory() / 2); }

uint64_t Limits::disk_or_default() const {
  return disk_bytes.value_or(std::min(uint64_t{4} << 30, machine_memory() / 4));
}

uint64_t Limits::inodes() const { return std::max<uint64_t>(disk_or_default() / 4096, 1024); }

void validate(const RunSpec& spec) {
  require(is_identifier(spec.id),
          quote(spec.id) + R"( is not a run id: 1 to 64 letters, digits, "-", "_" and ".")");
  spec.is_session ? validate_environment(spec.process) : validate(spec.process);
  require(spec.sandbox.shares.size() <= SandboxSpec::max_shares,
          fmt::format("more than {} paths are shared", SandboxSpec::max_shares));
  require(spec.sandbox.host_ports.size() <= SandboxSpec::max_host_ports,
          fmt::format("--host-port is given more than {} times", SandboxSpec::max_host_ports));
  require(spec.sandbox.host_ports.empty() || spec.sandbox.network != NetworkMode::off,
          "--host-port needs the proxy; leave out --network off, and without rules nothing else is allowed");
  validate(spec.sandbox.limits);
  refusing_as(ErrorCode::bad_request, [&] { validate(spec.credentials); });
  for (const Credential& credential : spec.credentials) {
    require(spec.sandbox.network != NetworkMode::off,
            "the credential " + quote(credential.name) + " needs the network, which is off");
    require(
        !spec.process.environment.contains(credential.name),
        quote(credential.name) + " is both a credential and a variable that the workload can read; give only one");
  }
}

void validate(const ProcessSpec& process) {
  require(!process.command.empty(), "there is no command to run");
  require(std::ranges::none_of(process.command, has_nul), "the command holds a NUL byte");
  validate_environment(process);
}

void validate(const Limits& limits) {
  require(limits.pids.value_or(Limits::min_pids) >= Limits::min_pids,
          "--pids must be at least 4; the sandbox itself takes two");
  require(limits.memory_or_default() >= Limits::min_memory_bytes,
          "--memory must be at least 8M; a bare number is bytes");
  require(limits.disk_or_default() >= Limits::min_disk_bytes,
          "--disk must be at least 64K; a bare number is bytes");
}

}  // namespace postern
