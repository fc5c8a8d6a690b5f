#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/process.hpp"
#include "net/log/log_writer.hpp"
#include "net/sockets/listen.hpp"
#include "runner/backend/backend.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/mcp/server.hpp"
#include "tools/cli/options/output_file.hpp"
#include "tools/cli/options/runtime_options.hpp"
#include "tools/cli/run/advice.hpp"
#include "tools/cli/run/attest_file.hpp"
#include "tools/cli/run/credentials.hpp"
#include "tools/cli/run/foreground.hpp"
#include "tools/cli/run/learn.hpp"
#include "tools/cli/run/live_run.hpp"
#include "tools/cli/run/options.hpp"
#include "tools/cli/run/own_files.hpp"
#include "tools/cli/run/serve.hpp"
#include "tools/cli/run/shared_folders.hpp"
#include "tools/cli/run/stdio.hpp"

namespace postern {
namespace {

// The workload must not edit the next run's allowlist, or this run's records.
std::optional<EgressSettings> plan_egress(RunOptions& options, ListFiles& files) {
  const auto read_guarded = [&](const std::string& path) {
    guard_own_file(path, options.spec);
    return files.read_at_start(path);
  };
  EgressSettings egress{
      options.proxy, load_lists(options.sources, options.proxy.lists, options.proxy.tiers, read_guarded), {}};
  if (options.spec.attestation) options.spec.attestation->note_rules(egress.shared->rules());
  for (const std::string& file : options.proxy.authority_files) guard_own_file(file, options.spec);
  if (!options.asks && options.learn_file.empty()) {
    for (const std::string& warning : warn_of_unlisted_hosts(options.spec.credentials, *egress.shared))
      remark("warning: " + warning);
  }
  guard_own_file(options.audit_file, options.spec);
  if (!options.audit_file.empty()) egress.audit = open_log(options.audit_file);
  if (options.spec.sandbox.network != NetworkMode::off) return egress;
  if (!options.sources.rules.empty() || !options.sources.files.empty())
    remark("warning: the rules allow nothing under --network off");
  return std::nullopt;
}

void warn_at_start(const RunSpec& spec, const Evidence& evidence) {
  for (const std::string& warning : warn_of_shares(spec, evidence)) remark("warning: " + warning);
  for (const std::string& reason : evidence.degraded_reasons) {
    if (reason.starts_with("no_gvisor")) say("warning: sandbox_degraded: " + reason);
  }
  if (const std::string names = name_missing_protections(evidence.degraded_reasons); !names.empty())
    remark("warning: sandbox_degraded: " + names);
  if (const std::string& lack = evidence.network.why_not_transparent; !lack.empty())
    remark("warning: transparent_unavailable: " + lack);
  if (spec.learning_allows_public_hosts)
    remark("WARNING: --learn lets this run reach EVERY PUBLIC HOST. Use it only on code that you trust.");
}

void fail_on_refusal(RunResult& result) {
  if (result.exit_code != 0 || !result.evidence || !result.evidence->network.traffic) return;
  const Traffic& traffic = *result.evidence->network.traffic;
  const auto first = std::ranges::find_if(traffic.destinations, is_refusal, &Traffic::Destination::reason);
  if (first == traffic.destinations.end() && traffic.left_out == 0) return;
  result.exit_code = 125;
  result.error = {
      ErrorCode::request_refused,
      first == traffic.destinations.end()
          ? "the run asked for too many hosts to tell whether one was refused, and --fail-on-refusal is given"
          : "a request to " + first->target.text() + " was refused, and --fail-on-refusal is given"};
}

RunResult carry_out(RunOptions& options) {
  RunSpec& spec = options.spec;
  refuse_unhonoured(options.host, options.proxy, options.given);
  for (const Share& share : spec.sandbox.shares) refuse_planted(share.path, spec);
  refuse_planted(spec.sandbox.workspace, spec);
  // Each guarded repository takes a few descriptors. The workload keeps the caller's limit.
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && raise_descriptor_limit() != limit.rlim_cur)
    spec.sandbox.open_files = limit.rlim_cur;
  guard_own_file(options.config_file, spec);
  if (options.project && exists(options.project->settings_file()))
    guard_own_file(options.project->settings_file(), spec);
  ListFiles list_files{[&spec](const std::string& path) { return is_within_workloads_reach(path, spec); }};
  const std::optional<EgressSettings> egress = plan_egress(options, list_files);
  SharedFolders folders{options};
  LiveRun live{options};
  if (!spec.is_session) spec.process.stdio = options.serve ? StdioPlan{std::nullopt, true} : plan_stdio();
  const Fd listener =
      options.serve ? listen_at_own_port(options.serve->listen) : Fd{};  // While we have the host's network.
  const Fd signals = catch_run_signals();

  std::optional<Backend> backend;
  std::optional<OwnRouter> router;
  refusing_as(unavailable_code(spec.sandbox.network), [&] {
    backend.emplace(options.host, find_cgroups_and_quotas(options.host), egress);
    if (listener) router.emplace(listener);
    if (router) refuse_unconfined_in(options.host.resources.profile, "router", router->confinement());
  });
  folders.prepare_launch();
  std::unique_ptr<Sandbox> sandbox = backend->launcher().launch(spec);
  folders.note_start();

  Evidence at_start = sandbox->evidence();
  options.proxy.lists.enforceable = {at_start.network.inspectable,
                                     "and a run can do that only for the hosts that needed it at its start"};
  if (router) note_helper(at_start, "router", router->confinement());
  warn_at_start(spec, at_start);
  const auto follow = [&] {
    ProxyProcess* own_proxy = runtime_of(options.host) == RuntimeKind::kubernetes ? nullptr : backend->proxy();
    const auto serving = live.serve(*sandbox, own_proxy, egress ? egress->shared : nullptr, list_files);
    if (spec.is_session)
      return mcp::serve_until_exit(*sandbox, spec, egress ? egress->shared->rules() : std::vector<std::string>{},
                                   signals);
    return router ? serve_until_exit(*sandbox, *options.serve, *router, local_endpoint(listener), signals)
                  : relay_until_exit(*sandbox, spec.process.stdio, signals, {});
  };
  RunResult result{spec.id, Outcome::cancelled};
  try {
    result = refusing_as(ErrorCode::run_failed, follow);
  } catch (const Refusal& refusal) {
    // The workload has started, so the result must not say that it has not.
    sandbox.reset();
    result.error = {refusal.code(), refusal.what()};
    result.evidence = at_start;
    result.evidence->network.traffic.reset();
  }
  if (router && result.evidence) note_helper(*result.evidence, "router", router->confinement());
  if (ProxyProcess* proxy = backend->proxy()) proxy->shut_down();
  folders.note_end(result);
  if (options.fails_on_refusal) fail_on_refusal(result);
  return result;
}

// If one cannot be written, the other still is.
void write_records(const RunResult& result, const std::optional<OutputFile>& evidence,
                   const std::optional<AttestFile>& attest) {
  try {
    if (evidence) evidence->write(to_json(result));
  } catch (const Error&) {
    if (attest) attest->write(result);
    throw;
  }
  if (attest) attest->write(result);
}

int run_and_report(const Arguments& arguments, RunOptions options) {
  RunSpec& spec = options.spec;
  std::optional<Failure> bad_flag;
  const auto has_record_to_write = [&] {
    return !(options.evidence_file.empty() && options.attest_file.empty()) && is_identifier(spec.id);
  };
  try {
    parse_run_options(arguments, options);
  } catch (const Refusal& refusal) {
    if (!has_record_to_write()) throw;
    bad_flag = {refusal.code(), refusal.what()};
  } catch (const Error& error) {
    if (!has_record_to_write()) throw;
    bad_flag = {ErrorCode::bad_request, error.what()};
  }
  // An MCP client takes all of standard output for messages.
  for (std::string* file :
       {&options.audit_file, &options.evidence_file, &options.attest_file, &options.learn_file}) {
    if (spec.is_session && (*file == "-" || *file == "/dev/stdout")) *file = "/dev/stderr";
  }

  // Written before the run too, so that no older file can be taken for this run's, whatever happens.
  RunResult result{spec.id};
  result.error = {ErrorCode::run_failed, "the run has not ended, or Postern was killed"};
  std::optional<OutputFile> evidence;
  guard_own_file(options.evidence_file, spec);
  if (!options.evidence_file.empty()) evidence.emplace(options.evidence_file);
  if (evidence && !evidence->is_stream()) evidence->write(to_json(result));

  std::optional<AttestFile> attest;
  std::optional<LearnedList> learned;
  try {
    refusing_as(ErrorCode::bad_request, [&] {
      if (!options.attest_file.empty()) attest.emplace(options);
      if (bad_flag) throw Refusal(bad_flag->code, bad_flag->message);
      if (attest) attest->begin(options);
      guard_own_file(options.learn_file, spec);
      if (!options.learn_file.empty()) learned.emplace(options.learn_file, options.proxy.lists);
      result = carry_out(options);
    });
  } catch (const Refusal& refusal) {
    result.error = {refusal.code(), refusal.what()};
  }

  const std::optional<Traffic> traffic = result.evidence ? result.evidence->network.traffic : std::nullopt;
  for (const std::string& line : report_ending(options.spec, result)) say(line);
  for (const std::string& line : traffic ? report_refusals(*traffic) : std::vector<std::string>{}) remark(line);
  for (const std::string& line : report_notes(options.spec, result)) remark(line);
  write_records(result, evidence, attest);
  if (learned && traffic) {
    const size_t added = learned->write(*traffic);
    remark(fmt::format("learned {} new host{}; read {} before you use it with --allowlist", added,
                       added == 1 ? "" : "s", options.learn_file));
  }
  return result.exit_code;
}

}  // namespace

int run_command(const Arguments& arguments) { return run_and_report(arguments, {}); }

int mcp_command(const Arguments& arguments) {
  RunOptions options;
  mcp::plan_session(options.spec);
  return run_and_report(arguments, std::move(options));
}

int serve_command(const Arguments& arguments) {
  RunOptions options;
  options.serve.emplace();
  return run_and_report(arguments, std::move(options));
}

}  // namespace postern
