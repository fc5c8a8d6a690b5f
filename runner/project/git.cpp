#include "runner/project/git.hpp"

#include <unistd.h>

#include <csignal>

#include "base/file.hpp"
#include "base/privilege.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

std::string find_git() {
  for (const char* path : {"/usr/local/bin/git", "/usr/bin/git"}) {
    if (::access(path, X_OK) == 0) return path;
    if (!means_absent(errno)) throw_errno("inspect", path);
  }
  return {};
}

std::string text_unless_failed(const Git::Arguments& arguments, Git::Output output) {
  if (output.status == 0) return std::move(output.text);
  throw Git::Failure("git " + arguments.at(0) + " failed: " + printable(trim(output.errors), 1000));
}

}  // namespace

std::string Git::run(const Arguments& arguments, std::string_view input) const {
  return text_unless_failed(arguments, try_to_run(arguments, input));
}

std::optional<std::string> Git::ask(const Arguments& arguments) const {
  const Output output = try_to_run(arguments, {});
  return output.status == 0 ? std::optional{output.text.substr(0, output.text.find('\n'))} : std::nullopt;
}

Git::Arguments Git::command_line(const std::string& git_folder, const Arguments& arguments) {
  Arguments words{find_git(), "--git-dir=" + git_folder};
  if (words[0].empty()) throw Error("git is not installed; install the package git");
  for (const char* setting : {"core.fsmonitor=", "core.hooksPath=/dev/null", "log.showSignature=false"}) {
    if (arguments.at(0) != "config") words.insert(words.end(), {"-c", setting});  // That one would report them.
  }
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

std::vector<std::pair<std::string, std::string>> Git::variables() {
  return {{"PATH", "/usr/bin:/bin"},
          {"LC_ALL", "C"},
          {"GIT_ALLOW_PROTOCOL", "none"},  // A partial clone would otherwise fetch what it lacks.
          {"GIT_NO_REPLACE_OBJECTS", "1"},
          {"GIT_OPTIONAL_LOCKS", "0"}};
}

Git::Output Git::unless_cut_short(const Arguments& arguments, Output output) {
  // Git's own are 128 for a fatal error, and 129 for a wrong option.
  if (output.status > 129 && output.status < 128 + NSIG)
    throw Error("git " + arguments.at(0) + " was killed by signal " + std::to_string(output.status - 128));
  if (output.status >= 125 && output.status <= 127)
    throw Error("cannot start git " + arguments.at(0) + ": " + printable(trim(output.errors), 1000));
  return output;
}

bool HostGit::is_installed() { return !find_git().empty(); }

Child HostGit::start(const Arguments& arguments, const Fd& input, const Fd& output, const Fd& errors) const {
  Program program{command_line(git_folder_, arguments), {}, {input.get(), output.get(), errors.get()}};
  for (const auto& [name, value] : variables()) program.environment.push_back(name + '=' + value);
  for (const char* name :
       {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}) {
    if (!variable(name).empty()) program.environment.push_back(name + ('=' + variable(name)));
  }
  program.prepare = [&] {
    checked(::chdir(folder_.c_str()), "enter", folder_);
    const struct stat owner = stat_at(".", 0).value();
    if (user_ == User::owner && owner.st_uid != 0 && is_host_root()) become_user(owner.st_uid, owner.st_gid);
  };
  return spawn(program);
}

Git::Output HostGit::finish(const Arguments& arguments, const Fd& input) const {
  const Fd output = memory_file("");
  const Fd errors = memory_file("");
  const std::optional<int> status = start(arguments, input, output, errors).wait(Clock::now() + timeout);
  if (!status) throw Error("git " + arguments.at(0) + " has not ended within half an hour");
  const auto content_of = [](const Fd& file) {
    checked(::lseek(file.get(), 0, SEEK_SET), "read git's output");
    return read_opened_file(file.get(), "git's output", max_output_bytes);
  };
  return unless_cut_short(arguments, {*status, content_of(output), content_of(errors)});
}

Git::Output HostGit::try_to_run(const Arguments& arguments, std::string_view input) const {
  return finish(arguments, memory_file(input));
}

std::string HostGit::run_on(const Arguments& arguments, const Fd& input) const {
  return text_unless_failed(arguments, finish(arguments, input));
}

std::vector<std::string_view> split_at_nuls(std::string_view text) { return split(text, {"\0", 1}); }

}  // namespace postern
