#include <fmt/core.h>
#include <sys/stat.h>

#include "base/file.hpp"
#include "proxy/log_writer.hpp"
#include "tools/cli/output_file.hpp"
#include "tools/commands.hpp"
#include "tools/run/advice.hpp"
#include "tools/run/attend.hpp"
#include "tools/run/learn.hpp"
#include "tools/run/options.hpp"
#include "tools/run/stdio.hpp"

namespace postern {
namespace {

// An earlier workload may have left a link there, to make us write or read some other file.
void refuse_planted_link(const std::string& file, const RunSpec& spec) {
  struct stat status {};
  if (::lstat(file.c_str(), &status) != 0 || !S_ISLNK(status.st_mode)) return;
  std::vector<Share> shares = spec.shares;
  shares.push_back({spec.workspace, true});
  for (const Share& share : shares) {
    if (share.writable && exists(share.path) && is_within(real_path(parent_of(file)), real_path(share.path))) {
      throw Refusal("bad_request", quote(file) + " is a symbolic link in a folder that the workload can write to");
    }
  }
}

// The workload must not edit the next run's allowlist, or this run's audit log.
void guard_own_files(RunOptions& options) {
  RunSpec& spec = options.spec;
  spec.guarded_files = options.sources.files;
  for (const std::string& file : {options.audit_file, options.learn_file}) {
    if (!file.empty()) spec.guarded_files.push_back(file);
  }
  for (const std::string& file : spec.guarded_files) refuse_planted_link(file, spec);
}

std::optional<EgressSettings> plan_egress(const RunOptions& options) {
  EgressSettings egress{options.proxy, load_lists(options.sources, options.proxy.lists, options.proxy.tiers), {}};
  if (!options.audit_file.empty()) egress.audit = open_log(options.audit_file);
  if (options.spec.network == NetworkMode::off) return std::nullopt;
  return egress;
}

RunResult carry_out(RunOptions& options) {
  RunSpec& spec = options.spec;
  if (options.runtime != "bwrap")
    throw Refusal("runtime_unavailable", "there is no runtime " + quote(options.runtime) + "; there is bwrap");
  if (!options.image.empty())
    throw Refusal("bad_request", "the bwrap runtime takes no --image: it shows the host's /usr");
  guard_own_files(options);
  const std::optional<EgressSettings> egress = plan_egress(options);
  spec.stdio = plan_stdio();
  const Fd signals = catch_run_signals();

  std::optional<Facilities> facilities;
  std::optional<BwrapLauncher> launcher;
  refusing_as(unavailable_code(spec.network), [&] {
    facilities.emplace(options.host.facilities, find_cgroup_home(options.host.cgroup), egress);
    launcher.emplace(*facilities, options.host.bwrap);
  });
  const std::unique_ptr<Sandbox> sandbox = launcher->launch(spec);

  const std::vector<std::string>& lacking = sandbox->evidence().degraded_reasons;
  if (!lacking.empty()) say("warning: sandbox_degraded: " + join(lacking, "; "));
  if (spec.learning_allows_public_hosts)
    say("WARNING: --learn lets this run reach EVERY PUBLIC HOST. Use it only on code that you trust.");
  return refusing_as("run_failed", [&] { return attend(*sandbox, spec.stdio, signals); });
}

}  // namespace

int run_command(const Arguments& arguments) {
  RunOptions options = parse_run_options(arguments);
  std::optional<OutputFile> evidence;
  if (!options.evidence_file.empty()) evidence.emplace(options.evidence_file);

  // Even a refusal is written, so that nobody takes an older file for this run's.
  RunResult result{options.spec.id};
  std::optional<LearnedList> learned;
  try {
    refusing_as("bad_request", [&] {
      if (!options.learn_file.empty()) learned.emplace(options.learn_file, options.proxy.lists);
      result = carry_out(options);
    });
  } catch (const Refusal& refusal) {
    result.error = {refusal.code(), refusal.what()};
  }

  const std::optional<Traffic> traffic = result.evidence ? result.evidence->network.traffic : std::nullopt;
  for (const std::string& line : report_ending(options.spec, result)) say(line);
  for (const std::string& line : traffic ? report_refusals(*traffic) : std::vector<std::string>{}) say(line);
  if (evidence) evidence->write(to_json(result));
  if (learned && traffic) {
    say(fmt::format("learned {} new hosts; read {} before you use it with --allowlist", learned->write(*traffic),
                    options.learn_file));
  }
  return result.exit_code;
}

}  // namespace postern
