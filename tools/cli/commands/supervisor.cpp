#include "service/supervisor/supervisor.hpp"

#include "base/file.hpp"
#include "base/units.hpp"
#include "runner/backend/backend.hpp"
#include "runner/project/hiding.hpp"
#include "selftest/doctor/primitives.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/keys.hpp"
#include "tools/cli/options/runtime_options.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

size_t parse_most(const std::string& text) { return parse_count(text, 1'000'000); }

size_t parse_most_runs(const std::string& text) { return parse_count(text, 16'000); }

size_t parse_queue_length(const std::string& text) { return trim(text) == "0" ? 0 : parse_count(text, 16'000); }

size_t parse_output_size(const std::string& text) {
  const uint64_t bytes = parse_size(text);
  if (bytes > (24U << 20)) throw Error(quote(text) + " is more than 24M; callers can stream their output");
  return bytes;
}

std::string parse_image_program(const std::string& text) {
  if (text == "postern" || (text.starts_with('/') && !text.ends_with('/'))) return text;
  throw Error(quote(text) + " is neither a program's absolute path in the image nor \"postern\"");
}

void take_attest_key(const std::string& path, SupervisorSettings& settings) {
  settings.attest_key = read_private_key(path);
  settings.proxy.tallies_audit = true;
  SandboxSpec seen;
  seen.shares = settings.shares;
  if (!settings.executables_folder.empty()) seen.shares.push_back({settings.executables_folder});
  hide_own_file(seen, path);
  if (!seen.hidden.empty()) throw Error("--attest-key: " + quote(path) + " is within what every run can read");
}

}  // namespace

int supervisor_command(const Arguments& arguments) {
  SupervisorSettings settings;
  settings.host.spares = 4;
  settings.host.cluster.is_long_lived = true;
  settings.proxy.is_transparent = true;
  std::vector<std::string> readable;
  std::string attest_key_file;
  Syntax syntax{"supervisor [OPTIONS]",
                "Owns the sandboxes of the worker API. The limits are ceilings, which a request can only lower."};
  syntax.takes_config = true;
  syntax.add(
      {text_option("socket", "PATH", "Where the worker connects [/run/postern/supervisor.sock]", settings.socket,
                   Option::is_path),
       profile_option(settings.host.resources.profile),
       text_option("executables", "DIR", "The programs that callers may start, as /sandbox/bin/NAME",
                   settings.executables_folder, Option::is_path),
       parsed_list_option("image-program", "PATH", "Offers one of the image's programs likewise",
                          settings.image_programs, parse_image_program),
       list_option("ro", "PATH", "Shares a path with every run, read-only", readable, Option::is_path),
       text_option("ceiling", "FILE", "An allowlist: the most that a run may ask for [any public host]",
                   settings.ceiling_file, Option::is_path),
       text_option("presets", "DIR", "Your own presets, as NAME.txt", settings.proxy.lists.presets_folder,
                   Option::is_path),
       text_option("audit", "FILE", "The audit log [- for standard output]", settings.audit_path, Option::is_path),
       text_option("attest-key", "FILE", "Signs a statement of each run and session, for `postern verify`",
                   attest_key_file, Option::is_path),
       parsed_option("max-runs", "N", "At once [256]", settings.max_runs, parse_most_runs),
       parsed_option("max-sessions", "N", "At once [1000]", settings.max_sessions, parse_most_runs),
       parsed_option("max-session-runs", "N", "At once, in all sessions together [1024]", settings.max_session_runs,
                     parse_most_runs),
       parsed_option("max-queued", "N", "Waiting beyond those [256]", settings.max_queued, parse_queue_length),
       parsed_option("spares", "N", "The most sandboxes that are built ahead [4]", settings.host.spares,
                     parse_queue_length),
       parsed_option("queue-timeout", "TIME", "The longest wait in that queue [5m]", settings.queue_time,
                     parse_duration),
       parsed_option("max-workspaces", "N", "Named ones [10000]", settings.max_workspaces, parse_most),
       parsed_option("max-output", "SIZE", "Of each stream, in a result [4M]", settings.max_output_bytes,
                     parse_output_size),
       parsed_option("keep-results", "TIME", "How long a run's id and result are known [1h]", settings.result_time,
                     parse_duration)});
  syntax.add(limit_options(settings.ceilings));
  syntax.add(tier_options(settings.proxy));
  syntax.add(transparent_options(settings.proxy.is_transparent, settings.proxy.synthetic_range));
  syntax.add(host_options(settings.host));
  syntax.add(service_options(settings.host));
  syntax.add(relay_options(settings.proxy));
  syntax.add(image_options(settings.host));
  std::set<std::string> given;
  note_given_options(syntax, given);
  parse_arguments(syntax, arguments);
  refuse_unhonoured(settings.host, settings.proxy, given);

  validate(settings.proxy);
  validate(settings.ceilings);
  for (const std::string& path : readable) settings.shares.push_back({real_path(path), false});
  if (!settings.executables_folder.empty()) list_folder(settings.executables_folder);
  if (!attest_key_file.empty()) take_attest_key(attest_key_file, settings);
  make_folder(settings.host.resources.state_folder, 0700);
  run_supervisor(settings, find_cgroups_and_quotas(settings.host), try_service_primitives);
  return 0;
}

}  // namespace postern
