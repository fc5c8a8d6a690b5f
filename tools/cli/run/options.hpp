#pragma once

#include <set>

#include "runner/project/project.hpp"
#include "service/preview/service.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {

struct ServeOptions {
  static constexpr std::chrono::hours default_lifetime{8};

  ServiceSpec service{8080};
  Endpoint listen = parse_listen_address("localhost:0");
};

// What the flags of `run` or `serve` say.
struct RunOptions {
  RunSpec spec;
  HostSettings host;
  ProxySettings proxy;
  ListSources sources;
  std::optional<ServeOptions> serve;  // Set it to read the flags of `serve`.
  std::set<std::string> given;        // The names of the options.
  std::string config_file;
  std::string evidence_file;
  std::string audit_file;
  std::string attest_file;
  std::string attest_key_file;
  std::string learn_file;

  std::optional<Project> project;
  bool is_review = false;
  std::vector<std::string> hidden_patterns;
  std::map<uint16_t, uint16_t> published_ports;  // The sandbox's, by the host's.
  bool asks = false;
  std::chrono::milliseconds ask_timeout = std::chrono::minutes{5};
  bool fails_on_refusal = false;
};

// The options of `run`, or of `serve`, which put their values in `options`.
Syntax run_syntax(RunOptions& options);

// Gives the options their values from files and flags, in that order. A list gets the values of all of them, and
// any other option that of the last.
void take_settings(const Syntax& syntax, const Settings& settings, RunOptions& options);

// --env and --secret.
Options environment_options(std::map<std::string, std::string>& environment,
                            std::vector<std::string>& secret_names);

// If it throws, `options` has the files for the records, where they could be read.
void parse_run_options(const Arguments& arguments, RunOptions& options);

}  // namespace postern
