#include "tools/cli/run/advice.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/view/worktrees.hpp"
#include "tools/cli/run/host_programs.hpp"

namespace postern {
namespace {

constexpr size_t max_reported_refusals = 50;

std::string as_flags(const std::string& flag, const std::vector<std::string>& paths) {
  std::string flags;
  for (const std::string& path : paths) flags += fmt::format(" {} {}", flag, printable(path));
  return flags;
}

std::string explain_syntax(const std::vector<std::string>& command) {
  if (command[0].find(' ') != std::string::npos)
    return "no shell reads the command; for one, write: -- sh -c '...'";
  if (std::ranges::find(command, "--") == command.end()) return {};
  return "it stands before the --, and an option takes one value; repeat the option for another";
}

// Where the caller would find the program that the sandbox does not.
std::string explain_absence(const RunSpec& spec) {
  const std::string& name = spec.process.command[0];
  const std::optional<std::string> found = find_callers_program(name, spec);
  if (!found) {
    const bool is_in_workspace =
        !spec.sandbox.workspace.empty() && !name.starts_with('/') && exists(spec.sandbox.workspace + '/' + name);
    return is_in_workspace && name.find('/') == std::string::npos
               ? "for the file in the workspace, write ./ before it"
               : explain_syntax(spec.process.command);
  }
  if (name.find('/') != std::string::npos && !name.starts_with('/') && spec.sandbox.workspace.empty())
    return "the sandbox starts in an empty /workspace; --workspace . shares this folder";
  const std::string flags = as_flags("--ro", missing_shares(*found, spec));
  if (flags.empty())
    return fmt::format("{} is in the sandbox, but the interpreter in its #! line, or its loader, is missing",
                       printable(*found));
  if (is_visible(*found, spec)) return {};  // A warning has said what it lacks.
  return fmt::format("{} is outside the sandbox's view; share it with{}", printable(*found), flags);
}

// gVisor does not start such a program, and the C library then gives it to the shell.
std::string explain_32_bit(const RunSpec& spec, const RunResult& result) {
  if (result.exit_code == 0 || !result.evidence || spec.is_session) return {};
  const std::string rule = "the sandbox runs no 32-bit program, since its seccomp policy cannot check their calls";
  const std::optional<std::string> program = find_callers_program(spec.process.command[0], spec);
  if (program && is_32_bit(*program))
    return fmt::format("note: {}; use a 64-bit build of {}", rule, printable(*program));
  return result.exit_code == 128 + SIGSYS ? "note: exit status 159 stands for SIGSYS; " + rule : "";
}

// The caller stands in a project, or has named a file that is here, and has shared nothing.
std::string explain_empty_workspace(const RunSpec& spec, const RunResult& result) {
  if (!spec.sandbox.workspace.empty() || result.error || result.outcome != Outcome::exited ||
      is_visible(current_folder(), spec))
    return {};
  const auto is_here = [](const std::string& word) {
    return !word.starts_with('/') && !word.starts_with("..") && exists(word);
  };
  const std::vector<std::string> markers{".git",       "package.json", "pyproject.toml",
                                         "Cargo.toml", "go.mod",       "Makefile"};
  const bool is_likely =
      std::ranges::any_of(markers, is_here) || std::ranges::any_of(spec.process.command, is_here);
  if (!exists("postern.toml") && !(is_likely && result.exit_code != 0)) return {};
  return "hint: the command ran in an empty /workspace; --project . or --workspace . shares this folder";
}

std::string explain_private_under_learning(const RunSpec& spec, const RunResult& result) {
  if (!spec.learning_allows_public_hosts || !result.evidence || !result.evidence->network.traffic) return {};
  const auto& destinations = result.evidence->network.traffic->destinations;
  if (std::ranges::count(destinations, Reason::private_address, &Traffic::Destination::reason) == 0) return {};
  return "hint: --learn lets only public hosts through, so a private one needs --allow as well as --allow-private";
}

// Clients also close connections that they turn out not to need, but then they have sent more requests than that.
bool seems_to_pin(const Traffic::Destination& entry, const Traffic& traffic) {
  if (entry.reason != Reason::no_request) return entry.reason == Reason::certificate_rejected;
  uint64_t requests = 0;
  for (const Traffic::Destination& other : traffic.destinations)
    requests += other.target == entry.target && other.reason == Reason::listed ? other.requests : 0;
  return requests <= entry.requests;
}

// The workload has seen only a reset, or an error of its own. Only --host-port leads to localhost.
std::string explain_failure(const Traffic::Destination& entry, const Traffic& traffic) {
  const auto failed = [&](std::string_view advice) {
    return fmt::format("failed {} ({}): {}{}", entry.target.text(), token(entry.reason),
                       describe(entry.reason).message, advice);
  };
  if (entry.reason == Reason::origin_not_trusted) return failed("");
  if (seems_to_pin(entry, traffic)) {
    return failed(
        "; a client that pins certificates, or has authorities of its own, cannot be inspected. Have it trust "
        "$SSL_CERT_FILE, or allow the whole host, with no rule about its requests and no --credential");
  }
  const uint16_t port = entry.target.port;
  if (!is_localhost(entry.target.host.name())) return {};
  if (entry.reason == Reason::connection_failed)
    return fmt::format("--host-port: nothing listens on port {} of the host's loopback", port);
  if (entry.reason != Reason::connection_timeout) return {};
  return fmt::format(
      "--host-port: port {} of the host's loopback did not answer; a port of Postern's own never does", port);
}

void warn_of_setgid(const RunSpec& spec, std::vector<std::string>& warnings) {
  std::vector<Share> shares = spec.sandbox.shares;
  shares.push_back({spec.sandbox.workspace, true});
  for (const Share& share : shares) {
    if (struct stat status{};
        share.writable && ::stat(share.path.c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0) {
      warnings.push_back(
          share.path +
          " is setgid, and under gVisor the sandbox refuses any chmod that keeps that bit, as cp -a and tar do");
    }
  }
}

// Without this, the next program of that name on the PATH would silently take its place.
void warn_of_partial_programs(const RunSpec& spec, std::vector<std::string>& warnings) {
  std::set<std::optional<std::string>> programs;
  if (!spec.is_session) programs.insert(find_callers_program(spec.process.command[0], spec));
  if (const std::string active = variable("VIRTUAL_ENV"); !active.empty())
    programs.insert(find_callers_program(active + "/bin/python", spec));
  for (const std::optional<std::string>& program : programs) {
    const std::string flags =
        program && is_visible(*program, spec) ? as_flags("--ro", missing_shares(*program, spec)) : "";
    if (!flags.empty())
      warnings.push_back(
          fmt::format("{} needs files outside the sandbox's view; share them with{}", printable(*program), flags));
  }
}

void warn_of_partial_repository(const RunSpec& spec, std::vector<std::string>& warnings) {
  if (spec.sandbox.workspace.empty()) return;
  std::vector<std::string> parts = repository_parts_outside(real_path(spec.sandbox.workspace));
  std::erase_if(parts, [&](const std::string& part) { return is_visible(part, spec); });
  if (!parts.empty()) {
    warnings.push_back("git needs files outside the workspace; share them with" + as_flags("--rw", parts) +
                       ", or with --ro if it only has to read");
  }
}

}  // namespace

std::vector<std::string> report_refusals(const Traffic& traffic) {
  std::vector<std::string> lines;
  size_t left_out = 0;
  for (const Traffic::Destination& entry : traffic.destinations) {
    if (std::string line = lines.size() < max_reported_refusals ? explain_failure(entry, traffic) : "";
        !line.empty())
      lines.push_back(std::move(line));
    if (!is_refusal(entry.reason)) continue;
    if (lines.size() == max_reported_refusals) {
      ++left_out;
      continue;
    }
    lines.push_back(fmt::format("refused {} ({}{}): {}", entry.target.text(), token(entry.reason),
                                entry.requests > 1 ? fmt::format(", {} times", entry.requests) : "",
                                entry.advice()));
  }
  if (left_out > 0 || traffic.left_out > 0) lines.emplace_back("and more; --audit FILE records every request");
  return lines;
}

std::vector<std::string> report_ending(const RunSpec& spec, const RunResult& result) {
  std::vector<std::string> lines;
  if (result.error) {
    const std::string hint =
        result.exit_code == 127 && !(result.evidence && result.evidence->container) ? explain_absence(spec) : "";
    lines.push_back(
        fmt::format("{}: {}{}", token(result.error->code), result.error->message, hint.empty() ? "" : "; " + hint));
  }
  if (result.outcome == Outcome::timeout)
    lines.emplace_back("timeout: the run took longer than --timeout, and was killed");
  const CgroupEvidence cgroup = result.evidence ? result.evidence->cgroup : CgroupEvidence{};
  if (cgroup.oom_kills.value_or(0) > 0) {
    lines.push_back(fmt::format("oom: a process was killed for lack of memory; --memory is {}M",
                                cgroup.memory_max.value_or(0) >> 20));
  }
  if (result.outcome == Outcome::oom && !cgroup.oom_kills)
    lines.emplace_back("oom: the run was killed for lack of memory; --memory gives it more");
  if (cgroup.forks_refused.value_or(0) > 0)
    lines.push_back(fmt::format("a fork was refused; --pids is {}", cgroup.pids_max.value_or(0)));
  return lines;
}

std::vector<std::string> report_notes(const RunSpec& spec, const RunResult& result) {
  std::vector<std::string> lines{explain_32_bit(spec, result), explain_empty_workspace(spec, result),
                                 explain_private_under_learning(spec, result)};
  for (const std::string& note : result.notes) lines.push_back("note: " + note);
  std::erase(lines, "");
  return lines;
}

std::string name_missing_protections(const std::vector<std::string>& reasons) {
  std::vector<std::string> names;
  for (const std::string& reason : reasons) {
    // The doctor could not tell what went wrong in one run's helper.
    const std::string name =
        reason.find("_unconfined:") != std::string::npos ? reason : reason.substr(0, reason.find(':'));
    if (name != "no_gvisor" && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names.empty() ? "" : join(names, ", ") + "; see `postern doctor`";
}

std::vector<std::string> warn_of_shares(const RunSpec& spec, const Evidence& evidence) {
  std::vector<std::string> warnings;
  if (evidence.runtime == "runsc") warn_of_setgid(spec, warnings);
  warn_of_partial_repository(spec, warnings);
  if (!evidence.container) warn_of_partial_programs(spec, warnings);
  return warnings;
}

}  // namespace postern
