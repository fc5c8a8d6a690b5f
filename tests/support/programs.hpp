#pragma once

#include <sys/resource.h>

#include "base/process.hpp"
#include "selftest/testnet/testnet.hpp"
#include "tests/support/support.hpp"

namespace postern::test {

const TestNet& network();

// $POSTERN, and a file in $POSTERN_CONF.
std::string postern_program();
std::string conf_file(const std::string& name);

bool is_under_gvisor();
bool is_sanitized();  // Such a Postern keeps freed memory for a while, and its helpers do not confine themselves.

struct Ran {
  int status;
  std::string out;
  std::string err;
};

// A program with a plain environment, to which `variables` are added. Its output is kept in files.
class Running {
 public:
  explicit Running(const Strings& command, const Strings& variables = {});

  void type(std::string_view input) const;
  bool offer(std::string_view input) const { return write_all(input_.get(), input); }  // It may have ended.
  std::string out() const;
  std::string err() const;
  void await_out(const std::string& piece) const;
  void await_err(const std::string& piece) const;
  const Child& process() const { return child_; }

  // Closes its input and waits.
  Ran finish();

 private:
  Fd input_;
  Fd out_ = memory_file("");
  Fd err_ = memory_file("");
  Child child_;
};

Ran run_postern(const Strings& arguments, const Strings& variables = {});

// With `set -e`, in `folder`, and with postern on the PATH.
Ran shell(const std::string& script, const std::string& folder = "/");

// `postern run FLAGS -- sh -ec SCRIPT`. In it, `fails COMMAND` ends the script if the command succeeds.
Ran sandboxed(const Strings& flags, const std::string& script);

// What the JSON Schema conf/schemas/NAME.schema.json has against any line of `lines`.
std::string schema_errors(const std::string& name, const std::string& lines);

// Tells this suite's processes from those of other sandboxes on the machine. Call it before any is started.
rlim_t family_mark();

// Those of them that have `marker` in their command line.
std::vector<pid_t> processes_with(const std::string& marker);

// The cgroups of runs, without those that a live process outside this suite has claimed. The first call
// clears what earlier programs have left over.
Strings run_cgroups();

std::vector<pid_t> children_of(pid_t process);

// The child of `parent` that is a helper of this kind. Throws if there is none.
pid_t find_helper(pid_t parent, const std::string& kind);

}  // namespace postern::test
