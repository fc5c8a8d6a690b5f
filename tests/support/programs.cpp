#include "tests/support/programs.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace postern::test {
namespace {

std::string required_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw Error(std::string(name) + " is not set; tools/test sets it");
  return value;
}

std::string content_of(const Fd& file) {
  return read_file("/proc/self/fd/" + std::to_string(file.get()), size_t{1} << 30);
}

}  // namespace

std::string postern_program() { return real_path(required_variable("POSTERN")); }
std::string conf_file(const std::string& name) { return real_path(required_variable("POSTERN_CONF")) + '/' + name; }

bool is_sanitized() { return !variable("POSTERN_REPORTS").empty(); }

bool is_under_gvisor() { return variable("SANDBOX_RUNTIME") == "runsc"; }

Running::Running(const Strings& command, const Strings& variables) {
  Pipe input = make_pipe();
  input_ = std::move(input.write);
  for (const Fd* file : {&out_, &err_}) ::fcntl(file->get(), F_SETFL, O_APPEND);
  Strings plain{"PATH=" + parent_of(postern_program()) + ":/usr/bin:/bin:/usr/sbin:/sbin",
                "HOME=" + network().folder(), "LANG=C.UTF-8", "SANDBOX_RUNTIME=" + variable("SANDBOX_RUNTIME")};
  if (const std::string reports = variable("POSTERN_REPORTS"); !reports.empty()) {
    // With short stacks there are few to store, and so a fork seldom finds that store locked.
    for (const char* name : {"ASAN", "UBSAN", "TSAN"})
      plain.push_back(name + "_OPTIONS=malloc_context_size=3:log_path="s + reports + '/' + name);
    plain.back() += ":suppressions=" + reports + ".supp";
  }
  const auto end_with_us = [] { ::prctl(PR_SET_PDEATHSIG, SIGKILL); };
  child_ = spawn({Strings{"/usr/bin/env"} + variables + command,
                  plain,
                  {input.read.get(), out_.get(), err_.get()},
                  end_with_us});
}

void Running::type(std::string_view input) const { REQUIRE(write_all(input_.get(), input)); }
std::string Running::out() const { return content_of(out_); }
std::string Running::err() const { return content_of(err_); }

void Running::await_out(const std::string& piece) const {
  eventually([&] { return out() == Has{piece}; });
  INFO(err());
  REQUIRE(out() == Has{piece});
}

void Running::await_err(const std::string& piece) const {
  eventually([&] { return err() == Has{piece}; });
  REQUIRE(err() == Has{piece});
}

Ran Running::finish() {
  input_.reset();
  const std::optional<int> status = child_.wait(Clock::now() + patience);
  if (!status) throw Error("a program did not end; it said: " + out() + err());
  return {*status, out(), err()};
}

Ran run_postern(const Strings& arguments, const Strings& variables) {
  return Running{Strings{postern_program()} + arguments, variables}.finish();
}

Ran shell(const std::string& script, const std::string& folder) {
  return Running{{"bash", "-ec", "cd \"$0\"\n" + script, folder}}.finish();
}

Ran sandboxed(const Strings& flags, const std::string& script) {
  return run_postern(Strings{"run"} + flags + Strings{"--", "sh", "-ec", "fails() { ! \"$@\"; }\n" + script});
}

std::string schema_errors(const std::string& name, const std::string& lines) {
  Running python{{"python3", "-c", R"(
import json, jsonschema, sys
validator = jsonschema.Draft202012Validator(json.load(open(sys.argv[1])))
lines = sys.stdin.readlines()
assert lines
for line in lines:
    for error in validator.iter_errors(json.loads(line)):
        print(list(error.path), error.message)
)",
                  conf_file("schemas/" + name + ".schema.json")}};
  python.type(lines);
  const Ran ran = python.finish();
  return ran.out + ran.err;
}

// A limit that is never reached. Every descendant inherits it, orphans too, and anyone can read it.
rlim_t family_mark() {
  static const rlim_t mark = [] {
    const rlim_t microseconds = 1'000'000'000'000 + static_cast<rlim_t>(::getpid());
    const rlimit limit{microseconds, microseconds};
    checked(::setrlimit(RLIMIT_RTTIME, &limit), "mark the test's processes");
    return microseconds;
  }();
  return mark;
}

std::vector<pid_t> processes_with(const std::string& marker) {
  std::vector<pid_t> found;
  for (const std::string& name : list_folder("/proc")) {
    const auto pid = parse_number<pid_t>(name);
    const auto holds = [&](const char* table, const std::string& piece) {
      const Fd file{::open(("/proc/" + name + table).c_str(), O_RDONLY | O_CLOEXEC)};
      return file && read_up_to(file.get(), 1 << 20) == Has{piece};
    };
    if (pid && holds("/cmdline", marker) && holds("/limits", std::to_string(family_mark()))) found.push_back(*pid);
  }
  return found;
}

std::vector<pid_t> children_of(pid_t process) {
  std::vector<pid_t> children;
  const std::string list =
      read_file("/proc/" + std::to_string(process) + "/" + "task/" + std::to_string(process) + "/children", 65536);
  for (const std::string_view word : split(list, " \n")) children.push_back(parse_number<pid_t>(word).value());
  return children;
}

pid_t find_helper(pid_t parent, const std::string& kind) {
  for (const pid_t child : children_of(parent)) {
    const Fd command{::open(("/proc/" + std::to_string(child) + "/cmdline").c_str(), O_RDONLY | O_CLOEXEC)};
    if (command && read_up_to(command.get(), 100) == "postern\0helper\0"s + kind + '\0') return child;
  }
  throw Error("process " + std::to_string(parent) + " has no " + kind);
}

}  // namespace postern::test
