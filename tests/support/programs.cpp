#include "tests/support/programs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/claim.hpp"
#include "runner/limits/cgroup_parent.hpp"

namespace postern::test {
namespace {

std::string required_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw Error(std::string(name) + " is not set; tools/test sets it");
  return value;
}

// Empty if the process has ended.
std::string table_of(std::string_view process, const char* name) {
  const Fd file{::open(fmt::format("/proc/{}/{}", process, name).c_str(), O_RDONLY | O_CLOEXEC)};
  return file ? read_up_to(file.get(), 1 << 20) : "";
}

bool is_of_family(const std::string& limits) { return limits == Has{std::to_string(family_mark())}; }

bool is_claimed_by_stranger(const std::string& folder) {
  struct stat status {};
  if (::stat(folder.c_str(), &status) != 0) return false;
  const std::string file =
      fmt::format("{:02x}:{:02x}:{}", major(status.st_dev), minor(status.st_dev), status.st_ino);
  for (const std::string& lock : lines_of(read_file("/proc/locks", 1 << 24))) {
    const auto words = split(lock, " ");  // NUMBER FLOCK ADVISORY WRITE PROCESS FILE START END
    const std::string limits = words.at(5) == file ? table_of(words.at(4), "limits") : "";
    if (!limits.empty()) return !is_of_family(limits);
  }
  return false;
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
    if (pid && table_of(name, "cmdline") == Has{marker} && is_of_family(table_of(name, "limits")))
      found.push_back(*pid);
  }
  return found;
}

Strings run_cgroups() {
  static const CgroupParent parent = find_cgroup_parent();  // Once, since that also clears what is left over.
  Strings paths;
  for (const auto& entry : parent.folders) {
    for (const std::string& name : list_folder(entry.second)) {
      const std::string path = entry.second + '/' + name;
      if (name.starts_with(run_prefix) && !is_claimed_by_stranger(path)) paths.push_back(path);
    }
  }
  return paths;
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
    if (table_of(std::to_string(child), "cmdline") == "postern\0helper\0"s + kind + '\0') return child;
  }
  throw Error("process " + std::to_string(parent) + " has no " + kind);
}

}  // namespace postern::test
