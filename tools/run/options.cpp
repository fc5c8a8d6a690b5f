#include "tools/run/options.hpp"

#include <cstdlib>

#include "base/text.hpp"
#include "tools/run/advice.hpp"

namespace postern {
namespace {

// Errors never repeat a value.
Options environment_options(std::map<std::string, std::string>& environment) {
  const auto set = [&environment](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos)
      throw Error("write NAME=VALUE, or copy a variable of yours with --secret NAME");
    environment[text.substr(0, equals)] = text.substr(equals + 1);
  };
  const auto copy = [&environment](const std::string& name) {
    if (name.find('=') != std::string::npos) throw Error("give only the name, and put the value in that variable");
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) throw Error("the variable " + quote(name) + " is not set");
    environment[name] = value;
  };
  return {{"env", "NAME=VALUE", "Sets a variable", set, Option::repeats},
          {"secret", "NAME", "Copies one of your variables, and shows its value nowhere", copy, Option::repeats}};
}

Options file_options(RunSpec& spec) {
  return {
      text_option("workspace", "DIR", "The folder that is /workspace [an empty one, thrown away]", spec.workspace),
      parsed_list_option("ro", "PATH", "Shares a path, read-only", spec.shares,
                         [](const std::string& path) {
                           return Share{path, false};
                         }),
      parsed_list_option("rw", "PATH", "Shares a path, writable", spec.shares,
                         [](const std::string& path) {
                           return Share{path, true};
                         }),
      switch_option("git-writable", "Lets the workload change hooks and config in shared repositories",
                    spec.git_hooks_and_config_writable)};
}

}  // namespace

void parse_run_options(const Arguments& arguments, RunOptions& options) {
  RunSpec& spec = options.spec;
  spec.id = random_id();
  Syntax syntax{"run [OPTIONS] -- COMMAND...",
                "Runs a command in a sandbox whose only way out is the proxy. Exits as the command does; 124 on "
                "timeout, 125 if Postern fails.",
                {text_option("evidence", "FILE", "Writes the result, with what was observed, as JSON",
                             options.evidence_file)},
                Syntax::Operands::command};
  syntax.add(list_options(options.sources, options.proxy.lists));
  syntax.add(tier_options(options.proxy));
  syntax.add(
      {choice_option("network", "off leaves only loopback [proxy-only]", spec.network,
                     {{"proxy-only", NetworkMode::proxy_only}, {"off", NetworkMode::off}}),
       text_option("learn", "FILE", "Lets every public host through, and lists those used", options.learn_file)});
  syntax.add(file_options(spec));
  syntax.add(environment_options(spec.environment));
  syntax.add(limit_options(spec.limits));
  syntax.add({text_option("audit", "FILE", "Appends a record of each request", options.audit_file),
              text_option("id", "ID", "Names the run in its records [random]", spec.id),
              profile_option(options.host.facilities.profile),
              text_option("runtime", "NAME", "What builds the sandbox [bwrap]", options.runtime),
              text_option("image", "REF", "For runtimes that take an image", options.image)});
  syntax.add(host_options(options.host));
  syntax.add(relay_options(options.proxy));
  spec.command = parse_arguments(syntax, arguments);

  if (spec.command.empty()) throw Error("there is no command to run: postern " + syntax.usage);
  validate(options.proxy);
  spec.learning_allows_public_hosts = !options.learn_file.empty();
  if (spec.learning_allows_public_hosts && spec.network == NetworkMode::off)
    throw Error("--learn needs the network, which is off");
  if (spec.learning_allows_public_hosts && options.proxy.parent_resolves_unvetted) {
    throw Error("--learn cannot tell which hosts are public under --parent-resolves");
  }
  spec.environment.emplace("PATH", path_with_shares(spec.shares));
}

}  // namespace postern
