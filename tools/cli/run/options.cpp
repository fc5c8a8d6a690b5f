#include "tools/cli/run/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/process.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runner/project/ignore_patterns.hpp"
#include "runner/project/project_view.hpp"
#include "tools/cli/options/config_file.hpp"
#include "tools/cli/options/runtime_options.hpp"
#include "tools/cli/project/settings_file.hpp"
#include "tools/cli/run/credentials.hpp"
#include "tools/cli/run/host_programs.hpp"

namespace postern {
namespace {

Option for_path(Option option) {
  option.traits |= Option::is_path;
  return option;
}

Options file_options(RunOptions& options) {
  SandboxSpec& sandbox = options.spec.sandbox;
  const auto share = [&](const char* name, const char* help, bool writable) {
    return for_path(parsed_list_option(name, "PATH", help, sandbox.shares, [writable](const std::string& path) {
      return Share{path, writable};
    }));
  };
  const auto hide = [&options, checked = std::make_shared<IgnorePatterns>()](const std::string& pattern) {
    checked->add(pattern);
    options.hidden_patterns.push_back(pattern);
  };
  return {
      for_path(parsed_option("project", "DIR",
                             "Shares a folder at its own path, with its postern.toml and a lasting home",
                             options.project, [](const std::string& folder) { return Project{folder}; })),
      switch_option("review", "Keeps changes to the project apart, for `postern diff` and `apply`",
                    options.is_review),
      {"hide", "PATTERN", "Hides what a .gitignore pattern matches in the shared folders", hide, Option::repeats},
      text_option("workspace", "DIR", "The folder that is /workspace [an empty one, thrown away]",
                  sandbox.workspace, Option::is_path),
      share("ro", "Shares a path, read-only", false),
      share("rw", "Shares a path, writable", true),
      switch_option("git-writable", "Lets the workload change hooks and config in shared repositories",
                    sandbox.git_hooks_and_config_writable)};
}

// "PORT" or "PORT:PORT". The first listens, and leads to the second.
void add_port_pair(std::map<uint16_t, uint16_t>& ports, const std::string& text, std::string_view form,
                   std::string_view listener) {
  std::string_view rest = trim(text);
  const bool has_both = rest.find(':') != std::string_view::npos;
  const uint16_t from = parse_number<uint16_t>(take_until(rest, ':')).value_or(0);
  const uint16_t to = has_both ? parse_number<uint16_t>(rest).value_or(0) : from;
  if (from == 0 || to == 0) throw Error(fmt::format("{} is not {}", quote(text), form));
  if (ports.try_emplace(from, to).first->second != to)
    throw Error(fmt::format("the {}'s port {} is given twice", listener, from));
}

Options port_options(RunOptions& options) {
  const auto lead_out = [&options](const std::string& text) {
    add_port_pair(options.spec.sandbox.host_ports, text,
                  "PORT or INSIDE:HOST, with ports from 1 to 65535; it always leads to the host's loopback",
                  "sandbox");
  };
  const auto lead_in = [&options](const std::string& text) {
    add_port_pair(options.published_ports, text,
                  "PORT or HOST:INSIDE, with ports from 1 to 65535; it always listens on the host's loopback",
                  "host");
  };
  return {{"host-port", "[INSIDE:]PORT", "Leads a port of the sandbox's localhost to one of the host's", lead_out,
           Option::repeats},
          {"publish", "[HOST_PORT:]PORT", "Leads a port of the host's localhost to one of the sandbox's", lead_in,
           Option::repeats}};
}

void add_serve_options(Syntax& syntax, ServeOptions& serve) {
  syntax.usage = "serve [OPTIONS] --port PORT -- COMMAND...";
  syntax.summary =
      "Runs a web server in a sandbox, as `run` would, and prints its URL once it answers. Its output goes to "
      "standard error. It ends on Ctrl-C, or after --timeout [8h].";
  syntax.examples = {"serve --project . --port 5173 -- npm run dev"};
  syntax.groups.insert(syntax.groups.begin(), {"The server", {"port", "ready-timeout", "listen"}});
  syntax.add(
      {parsed_option("port", "PORT", "Where it listens in the sandbox; also its $PORT [8080]", serve.service.port,
                     [](const std::string& text) { return static_cast<uint16_t>(parse_count(text, 65535)); }),
       parsed_option("ready-timeout", "TIME", "For it to answer [1m]", serve.service.ready_time, parse_duration),
       parsed_option("listen", "ADDRESS:PORT", "Where visitors connect [a free port on loopback]", serve.listen,
                     parse_listen_address)});
}

void describe_mcp(Syntax& syntax) {
  syntax.usage = "mcp [OPTIONS]";
  syntax.summary =
      "Serves the Model Context Protocol on standard input and output. Its tools are exec, read_file, write_file "
      "and list_files, all in one sandbox, which is built as for `run` and ends with the client.";
  syntax.examples = {"mcp --project . --review --allow @pypi"};
  syntax.operands = Syntax::Operands::none;
}

void describe_for_help(Syntax& syntax) {
  syntax.examples = {"run --project . -- claude                     # after `postern init`",
                     "run --project . --review --ask -- claude      # then `postern watch`, `diff` and `apply`",
                     "run --workspace . --allow @github --timeout 10m --fail-on-refusal -- make test",
                     "run --credential API_KEY@api.example.com --allow 'POST api.example.com/v1/**' -- ./agent",
                     "run --allow example.com -- curl https://example.com"};
  syntax.groups = {
      {"Common options",
       {"project", "allow", "review", "ask", "hide", "ro", "env", "credential", "secret", "publish", "timeout",
        "quiet"}},
      {"Files", {"workspace", "rw", "git-writable", "config"}},
      {"Network",
       {"allowlist", "presets", "allow-private", "ca", "host-port", "network", "ask-timeout", "learn",
        "fail-on-refusal"}},
      {"Limits", {"memory", "cpus", "pids", "disk", "io", "upload-budget", "download-budget"}},
      {"Records", {"id", "evidence", "audit", "audit-format", "audit-paths", "attest", "attest-key"}},
      {"Runtimes", {"runtime", "profile", "image", "state", "cgroup", "runsc", "bwrap", "bwrap-sha256"}},
      {"Kubernetes",
       {"kubeconfig", "namespace", "signing-key", "postern-image", "pod-template", "proxy", "cluster-dns",
        "start-timeout"}},
      {"The proxy",
       {"parent", "parent-resolves", "dns", "default-ports", "add-private", "add-floor", "transparent",
        "synthetic-range", "max-head", "head-timeout", "connect-timeout", "idle-timeout", "keep-alive-timeout",
        "threads", "max-connections", "max-client-connections"}}};
}

Settings named(const Settings& settings, std::initializer_list<std::string_view> names) {
  Settings found;
  std::ranges::copy_if(settings, std::back_inserter(found),
                       [&](const Setting& setting) { return std::ranges::count(names, setting.name) != 0; });
  return found;
}

// Those of the project's file, of --config, and the flags.
Settings gather_settings(const Syntax& syntax, const Settings& flags, RunOptions& options) {
  // The result is written even if a file is refused.
  take_settings(syntax, named(flags, {"evidence", "attest", "id", "config"}), options);
  Settings settings;
  if (!options.config_file.empty()) {
    settings = read_config_file(options.config_file, syntax.options);
    if (!named(settings, {"config"}).empty())
      throw Error(options.config_file + ": \"config\": one file cannot name another");
  }
  settings.insert(settings.end(), flags.begin(), flags.end());
  take_settings(syntax, named(settings, {"evidence", "attest", "id", "project"}), options);
  if (!options.project) return settings;
  const SettingsFile file{*options.project, syntax.options};
  file.require_trust();
  settings.insert(settings.begin(), file.settings().begin(), file.settings().end());
  return settings;
}

void plan_project(RunOptions& options) {
  if (options.is_review && !options.project) throw Error("--review needs --project");
  if (!options.project) return;
  if (!options.spec.sandbox.workspace.empty())
    throw Error("--project takes the place of --workspace; give only one");
  show_project(*options.project, options.spec);
}

}  // namespace

// Errors never repeat a value.
Options environment_options(std::map<std::string, std::string>& environment,
                            std::vector<std::string>& secret_names) {
  const auto set = [&environment](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos)
      throw Error("write NAME=VALUE, or copy a variable of yours with --secret NAME");
    environment[text.substr(0, equals)] = text.substr(equals + 1);
  };
  const auto copy = [&environment, &secret_names](const std::string& name) {
    if (name.find('=') != std::string::npos) throw Error("give only the name, and put the value in that variable");
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) throw Error("the variable " + quote(name) + " is not set");
    environment[name] = value;
    secret_names.push_back(name);
  };
  return {{"env", "NAME=VALUE", "Sets a variable", set, Option::repeats},
          {"secret", "NAME", "Copies one of your variables. The workload can read it, and send it on", copy,
           Option::repeats}};
}

Syntax run_syntax(RunOptions& options) {
  RunSpec& spec = options.spec;
  options.proxy.is_transparent = true;
  Syntax syntax{
      "run [OPTIONS] -- COMMAND...",
      "Runs a command in a sandbox whose only way out is the proxy. Exits as the command does; 124 on "
      "timeout, 125 if Postern fails.",
      {text_option("evidence", "FILE", "Writes the result, with what was observed, as JSON", options.evidence_file,
                   Option::is_path),
       quiet_option(),
       text_option("config", "FILE", "A TOML file of these options, to which flags add", options.config_file)},
      Syntax::Operands::command};
  describe_for_help(syntax);
  if (options.serve) add_serve_options(syntax, *options.serve);
  if (spec.is_session) describe_mcp(syntax);
  syntax.add(list_options(options.sources, options.proxy.lists));
  syntax.add(tier_options(options.proxy));
  syntax.add({choice_option("network", "off leaves only loopback [proxy-only]", spec.sandbox.network,
                            {{"proxy-only", NetworkMode::proxy_only}, {"off", NetworkMode::off}}),
              text_option("learn", "FILE", "Lets every public host through, and lists those used",
                          options.learn_file, Option::is_path),
              switch_option("ask", "Has a connection to an unlisted host wait for `postern watch` or `allow`",
                            options.asks),
              parsed_option("ask-timeout", "TIME", "How long it waits, before it is refused [5m]",
                            options.ask_timeout, parse_duration),
              switch_option("fail-on-refusal", "Exits 125 if a request was refused, though the command succeeded",
                            options.fails_on_refusal)});
  syntax.add(transparent_options(options.proxy.is_transparent, options.proxy.synthetic_range));
  syntax.add(port_options(options));
  syntax.add(file_options(options));
  syntax.add(environment_options(spec.process.environment, spec.process.secret_names));
  syntax.add({credential_option(spec.credentials)});
  syntax.add(limit_options(spec.sandbox.limits));
  syntax.add({text_option("audit", "FILE", "Appends a record of each request", options.audit_file, Option::is_path),
              text_option("attest", "FILE", "Writes a signed statement of the run, for `postern verify`",
                          options.attest_file, Option::is_path),
              text_option("attest-key", "FILE", "The Ed25519 key for that; `postern grant keygen` makes one",
                          options.attest_key_file, Option::is_path),
              text_option("id", "ID", "Names the run, and its review [random]", spec.id),
              profile_option(options.host.resources.profile)});
  syntax.add(host_options(options.host));
  syntax.add(image_options(options.host));
  syntax.add(relay_options(options.proxy));
  note_given_options(syntax, options.given);
  return syntax;
}

void take_settings(const Syntax& syntax, const Settings& settings, RunOptions& options) {
  for (const Option& option : syntax.options) {
    Settings its_own = named(settings, {option.name});
    if ((option.traits & Option::repeats) == 0 && !its_own.empty()) its_own = {its_own.back()};
    for (const Setting& setting : its_own) {
      if (option.name != "allow" || setting.file.empty()) {
        take(option, setting);
        continue;
      }
      // Errors and audit records then name the line.
      for (size_t i = 0; i < setting.values.size(); ++i)
        options.sources.written_rules.push_back({setting.values[i], setting.file, setting.lines[i]});
    }
  }
}

void parse_run_options(const Arguments& arguments, RunOptions& options) {
  RunSpec& spec = options.spec;
  spec.id = random_id();
  const Syntax syntax = run_syntax(options);
  const CommandLine line = read_command_line(syntax, arguments);
  take_settings(syntax, gather_settings(syntax, line.flags, options), options);
  spec.process.command = line.operands;

  if (spec.process.command.empty() && !spec.is_session)
    throw Error("there is no command to run: postern " + syntax.usage);
  validate(options.proxy);
  if (options.attest_file.empty() != options.attest_key_file.empty())
    throw Error("--attest and --attest-key need each other; `postern grant keygen FILE` makes a key");
  spec.learning_allows_public_hosts = !options.learn_file.empty();
  if (spec.learning_allows_public_hosts && spec.sandbox.network == NetworkMode::off)
    throw Error("--learn needs the network, which is off");
  if (spec.learning_allows_public_hosts && options.proxy.parent_resolves_unvetted) {
    throw Error("--learn cannot tell which hosts are public under --parent-resolves");
  }
  if (options.asks && spec.sandbox.network == NetworkMode::off)
    throw Error("--ask needs the network, which is off");
  if (options.asks) spec.ask_timeout = options.ask_timeout;
  plan_project(options);
  if (options.host.image.empty()) adopt_shared_toolchains(spec);
  if (const std::string zone = variable("TZ"); !zone.empty()) spec.process.environment.emplace("TZ", zone);
  if (!options.serve) return;
  for (const auto& [inside, host] : spec.sandbox.host_ports) {
    if (inside == options.serve->service.port)
      throw Error(fmt::format(
          "--host-port takes the sandbox's port {}, which is --port; write INSIDE:{} with another", inside, host));
    if (host == options.serve->listen.port)
      throw Error(fmt::format("--host-port cannot lead to {}, which is Postern's own port for --listen", host));
  }
  plan_service(spec, options.serve->service);
  if (!spec.sandbox.limits.time) spec.sandbox.limits.time = ServeOptions::default_lifetime;
}

}  // namespace postern
