#pragma once

#include "runner/spec.hpp"
#include "tools/cli/shared_options.hpp"

namespace postern {

// What the flags of `run` say.
struct RunOptions {
  RunSpec spec;
  HostSettings host;
  ProxySettings proxy;
  ListSources sources;
  std::string runtime = "bwrap";
  std::string image;
  std::string evidence_file;
  std::string audit_file;
  std::string learn_file;
};

// If it throws, `options` has the files for the records, where they could be read.
void parse_run_options(const Arguments& arguments, RunOptions& options);

}  // namespace postern
