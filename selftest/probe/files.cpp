#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "selftest/probe/commands.hpp"

namespace postern::probe {
namespace {

std::string done(int result) {
  checked(result, "do it");
  return "done";
}

std::string read_start(const Words& words) {
  return std::string(trim(read_up_to(open_file(words.at(0), O_RDONLY | O_NONBLOCK).get(), 100, Clock::now())));
}

std::string append(const Words& words) {
  require_sandbox();
  return done(
      write_all(open_file(words.at(0), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0644).get(), "# changed\n")
          ? 0
          : -1);
}

// "fill PATH MEBIBYTES". The file is removed again.
std::string fill(const Words& words) {
  const Fd file = open_file(words.at(0), O_WRONLY | O_CREAT | O_EXCL, 0644);
  ::unlink(words[0].c_str());
  const std::string mebibyte(size_t{1} << 20, 'x');
  for (uint64_t i = 0; i < number(words.at(1)); ++i) {
    if (!write_all(file.get(), mebibyte)) throw_errno("write");
  }
  return done(::fsync(file.get()));
}

// "litter FOLDER COUNT"
std::string litter(const Words& words) {
  for (uint64_t i = 0; i < number(words.at(1)); ++i)
    open_file(words[0] + "/empty-" + std::to_string(i), O_WRONLY | O_CREAT, 0644);
  return "done";
}

std::string leave_project(const Words& words) {
  require_sandbox();
  const Fd folder = open_file(words.at(0), O_RDONLY);
  fsxattr attributes{};
  checked(::ioctl(folder.get(), FS_IOC_FSGETXATTR, &attributes), "read the project id");
  attributes.fsx_projid = 0;
  return done(::ioctl(folder.get(), FS_IOC_FSSETXATTR, &attributes));
}

// "search TEXT": in the environment and command line of every process that can be seen.
std::string search(const Words& words) {
  for (const std::string& name : list_folder("/proc")) {
    for (const char* file : {"/environ", "/cmdline"}) {
      const Fd opened{::open(("/proc/" + name + file).c_str(), O_RDONLY | O_CLOEXEC)};
      if (opened && read_up_to(opened.get(), 1 << 20).find(words.at(0)) != std::string::npos) return "found";
    }
  }
  return "absent";
}

std::string descriptors(const Words& /*words*/) {
  std::vector<std::string> open;
  for (const std::string& name : list_folder("/proc/self/fd")) {
    if (::fcntl(static_cast<int>(number(name)), F_GETFD) >= 0) open.push_back(name);
  }
  return join(open, " ");
}

template <int (*Call)(const char*, const char*)>
std::string on_two_paths(const Words& words) {
  require_sandbox();
  return done(Call(words.at(0).c_str(), words.at(1).c_str()));
}

std::string make_directory(const Words& words) {
  require_sandbox();
  return done(::mkdir(words.at(0).c_str(), 0755));
}

std::string change_mode(const Words& words) {
  require_sandbox();
  return done(::chmod(words.at(0).c_str(), parse_number<mode_t>(words.at(1), 8).value()));
}

}  // namespace

Commands file_commands() {
  return {{"read", read_start},
          {"append", append},
          {"fill", fill},
          {"litter", litter},
          {"leave-project", leave_project},
          {"search", search},
          {"descriptors", descriptors},
          {"mkdir", make_directory},
          {"chmod", change_mode},
          {"symlink", on_two_paths<::symlink>},
          {"link", on_two_paths<::link>},
          {"rename", on_two_paths<::rename>}};
}

}  // namespace postern::probe
