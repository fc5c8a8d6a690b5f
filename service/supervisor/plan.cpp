#include "service/supervisor/plan.hpp"

#include <fmt/format.h>

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/container/common/own_program.hpp"
#include "runner/inside/protocol/browser.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/programs/embedded.hpp"

namespace postern {
namespace {

constexpr size_t max_executables = 256;
constexpr uint64_t least_hole_allowance = uint64_t{4} << 30;  // For a download, however small --disk is.

template <typename Value>
std::optional<Value> tighten(const char* field, const std::optional<Value>& asked,
                             const std::optional<Value>& given, Value most, auto shown) {
  if (asked > most)
    throw Refusal(ErrorCode::over_ceiling, fmt::format("limits.{}: {} is more than the operator's ceiling of {}",
                                                       field, shown(*asked), shown(most)));
  return asked ? asked : given;
}

// A program that the sandbox sees anyway is linked to, so that it finds its libraries beside it.
void offer_executables(RunSpec& spec, const SupervisorSettings& settings) {
  const std::string& folder = settings.executables_folder;
  const bool has_image = takes_image(runtime_of(settings.host));
  const std::vector<std::string> names = folder.empty() ? std::vector<std::string>{} : list_folder(folder);
  if (names.size() > max_executables) throw Error("the --executables folder holds more than 256 files");
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    // With an image, a link names one of the image's programs, unless it leads to Postern itself.
    if (has_image && name == "postern" && exists(path) && real_path(path) == real_path("/proc/self/exe")) {
      spec.sandbox.tools.push_back(own_program_link());
      continue;
    }
    if (std::array<char, 4096> target{};
        has_image && name != "true" && ::readlink(path.c_str(), target.data(), target.size() - 1) > 0) {
      spec.sandbox.tools.push_back(
          {Tool::Kind::link, fmt::format("{}/{}", shell::programs_folder, name), target.data()});
      continue;
    }
    if (name == "true" || !stamp_of(path).value_or(FileStamp{}).regular) continue;
    const std::string real = real_path(path);
    const auto shows_it = [&](const Share& share) { return is_within(real, real_path(share.path)); };
    const bool is_visible =
        (!has_image && is_within(real, "/usr")) || std::ranges::any_of(spec.sandbox.shares, shows_it);
    spec.sandbox.tools.push_back({is_visible ? Tool::Kind::link : Tool::Kind::host_path,
                                  fmt::format("{}/{}", shell::programs_folder, name), real});
  }
  const auto offer = [&](Tool tool) {
    if (std::ranges::count(spec.sandbox.tools, tool.path, &Tool::path) == 0)
      spec.sandbox.tools.push_back(std::move(tool));
  };
  const auto link_to = [](const std::string& path) {
    return Tool{Tool::Kind::link, fmt::format("{}/{}", shell::programs_folder, name_of(path)), path};
  };
  offer(link_to("/bin/true"));
  for (const std::string& path : settings.image_programs)
    offer(path == "postern" ? own_program_link() : link_to(path));
}

const char* shell_verb(const Job& job) {
  const Capability capability = job.capability;
  if (starts_program(capability)) return job.leaves_descendants ? "exec-anywhere" : "exec";
  if (capability == Capability::file) return "file";
  if (capability == Capability::remove) return "remove";
  if (capability == Capability::artifact_read) return "read";
  if (capability == Capability::get) return "get";
  return capability == Capability::unpack ? "unpack" : "write";
}

void plan_exec(RunSpec& spec, const Job& job, const SupervisorSettings& settings) {
  offer_executables(spec, settings);
  const std::string& program = job.arguments.at(1);
  if (std::ranges::find(spec.sandbox.tools, program, &Tool::path) != spec.sandbox.tools.end()) return;
  std::vector<std::string> offered;
  for (const Tool& tool : spec.sandbox.tools) offered.push_back(printable(tool.path));
  std::ranges::sort(offered);
  throw Refusal(ErrorCode::program_not_offered,
                fmt::format("argv[0]: {} is not one of {}", quote(program), join(offered, ", ")));
}

RunSpec plan_sandbox(const Job& job, const SupervisorSettings& settings) {
  RunSpec spec;
  spec.id = job.id;
  spec.process.environment = job.environment;
  spec.process.secret_names = job.secret_names;
  Limits asked = job.limits;
  // E2B's clients give each command a time limit, and no command outlives its session anyway.
  if (job.delivery == Job::Delivery::followed && asked.time > plan_limits({}, settings.ceilings).time)
    asked.time.reset();
  spec.sandbox.limits = plan_limits(asked, settings.ceilings);
  spec.sandbox.network = job.network;
  spec.allow = job.allow;
  spec.credentials = job.credentials;
  spec.sandbox.shares = settings.shares;
  return spec;
}

}  // namespace

Limits plan_limits(const Limits& asked, const Limits& ceilings) {
  const std::identity plain;
  const std::chrono::milliseconds time = ceilings.time.value_or(SupervisorSettings::default_time);
  return {tighten("memoryBytes", asked.memory_bytes, ceilings.memory_bytes, ceilings.memory_or_default(), plain),
          tighten("pids", asked.pids, ceilings.pids, ceilings.pids.value_or(Limits::default_pids), plain),
          tighten("cpus", asked.cpus, ceilings.cpus, ceilings.cpus.value_or(Limits::max_cpus), plain),
          tighten("diskBytes", asked.disk_bytes, ceilings.disk_bytes, ceilings.disk_or_default(), plain),
          ceilings.io_bytes_per_second,
          tighten("timeoutMs", asked.time, std::optional{time}, time, [](auto span) { return span.count(); })};
}

void plan_browser(RunSpec& spec, const HostSettings& host) {
  if (takes_image(runtime_of(host))) throw Error("the browser runs only under bwrap and runsc");
  const std::string chromium = find_chromium(host);
  spec.sandbox.tools.push_back({Tool::Kind::host_path, browser::chromium_folder, parent_of(chromium)});
  spec.sandbox.tools.push_back({Tool::Kind::link, browser::chromium_path,
                                fmt::format("{}/{}", browser::chromium_folder, name_of(chromium))});
  spec.sandbox.tools.push_back({Tool::Kind::carried, browser::adapter_path, {}, browser_adapter_program});
  spec.process.command = {browser::adapter_path};
}

RunSpec plan_run(const Job& job, const SupervisorSettings& settings) {
  RunSpec spec = plan_sandbox(job, settings);
  spec.process.stdio = {job.terminal, job.terminal.has_value()};
  spec.process.ends_descendants = !job.leaves_descendants;
  if (job.capability == Capability::browser_action) {
    refusing_as(ErrorCode::browser_unavailable, [&] { plan_browser(spec, settings.host); });
    if (!job.session.empty()) spec.process.command.emplace_back(browser::own_loopback_argument);
  } else {
    if (job.is_service()) plan_service(spec, job.service);
    if (starts_program(job.capability)) plan_exec(spec, job, settings);
    spec.sandbox.tools.push_back({Tool::Kind::carried, shell::program_path, {}, capability_shell_program});
    spec.process.command = {shell::program_path, shell_verb(job)};
    spec.process.command.insert(spec.process.command.end(), job.arguments.begin(), job.arguments.end());
    // One byte more than is kept shows that the file is too large.
    if (job.capability == Capability::artifact_read)
      spec.process.command.push_back(std::to_string(settings.max_output_bytes + 1));
    if (job.capability == Capability::get)
      spec.process.command.push_back(
          std::to_string(std::max(spec.sandbox.limits.disk_or_default(), least_hole_allowance)));
  }
  validate(spec);
  return spec;
}

RunSpec plan_session(const StartSession& request, const SupervisorSettings& settings) {
  RunSpec spec = plan_sandbox(request.description, settings);
  spec.is_session = true;
  spec.sandbox.limits.time = plan_limits({}, settings.ceilings).time;
  const bool has_image = takes_image(runtime_of(settings.host));
  offer_executables(spec, settings);
  spec.sandbox.tools.push_back({Tool::Kind::carried, shell::program_path, {}, capability_shell_program});
  try {
    RunSpec browsing;
    plan_browser(browsing, settings.host);
    std::erase_if(spec.sandbox.tools, [](const Tool& tool) { return tool.path == browser::chromium_path; });
    std::ranges::copy(browsing.sandbox.tools, std::back_inserter(spec.sandbox.tools));
  } catch (const Error&) {
    // A run that needs the browser is told why there is none.
  }
  if (request.has_home_link) {
    spec.sandbox.workspace_link = shell::home_link;
    for (const char* name : {"HOME", "PWD"})
      spec.process.environment.emplace(name, has_image ? "/workspace" : shell::home_link);
  }
  validate(spec);
  return spec;
}

void plan_without_quota(RunSpec& spec, const Job& job) {
  if (job.capability != Capability::put && job.capability != Capability::unpack &&
      job.capability != Capability::artifact_write)
    return;
  spec.process.command.push_back(std::to_string(spec.sandbox.limits.disk_or_default()));
  spec.process.command.push_back(std::to_string(spec.sandbox.limits.inodes()));
}

}  // namespace postern
