#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/shell/paths.hpp"
#include "runner/shell/protocol.hpp"
#include "runner/shell/store.hpp"

namespace postern::shell {
namespace {

using Arguments = std::vector<std::string>;

constexpr size_t max_listed_entries = 100'000;

void put(int fd, std::string_view bytes) {
  if (!write_all(fd, bytes)) throw_errno("write");
}

void receive_upload(const std::function<void(std::string_view)>& take) {
  std::string input;
  const auto need = [&](size_t size) {
    while (input.size() < size) {
      if (!read_some(STDIN_FILENO, input)) throw Refusal("bad_request", "the upload was cut off");
    }
  };
  for (uint32_t size = 1; size != 0; input.erase(0, sizeof size + size)) {
    need(sizeof size);
    std::memcpy(&size, input.data(), sizeof size);
    need(sizeof size + size);
    take(std::string_view{input}.substr(sizeof size, size));
  }
}

// tar keeps to its folder, and in here there is nothing else to write to in any case.
void unpack(const std::string& folder, bool gzip) {
  Pipe input = make_pipe();
  const Fd said = memory_file("");
  Child tar = spawn({{"/usr/bin/env", "tar", gzip ? "-xzf" : "-xf", "-", "-C", folder},
                     current_environment(),
                     {input.read.get(), said.get(), said.get()}});
  input.read.reset();
  static_cast<void>(::signal(SIGPIPE, SIG_IGN));
  receive_upload([&](std::string_view bytes) { static_cast<void>(write_all(input.write.get(), bytes)); });
  input.write.reset();
  if (tar.wait(no_deadline) == 0) return;
  ::lseek(said.get(), 0, SEEK_SET);
  const std::string complaint = read_up_to(said.get(), 65536);
  const bool is_full = complaint.find("quota exceeded") != std::string::npos ||
                       complaint.find("No space left") != std::string::npos ||
                       complaint.find("Wrote only") != std::string::npos;
  throw Refusal(is_full ? "quota_exceeded" : "bad_request",
                "the archive cannot be unpacked: " + printable(trim(complaint)));
}

void send_file(const std::string& path, std::string_view announcement) {
  const Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!stamp_of(file).regular) throw Refusal("bad_request", "path: " + quote(path) + " is not a file");
  put(STDOUT_FILENO, announcement);
  for (std::string bytes; read_some(file.get(), bytes); bytes.clear()) put(STDOUT_FILENO, bytes);
  if (errno != 0) throw_errno("read", path);
}

void send_listing(const std::string& folder) {
  std::vector<std::string> names = list_folder(folder);
  if (names.size() > max_listed_entries)
    throw Refusal("too_large", "the folder has more than 100,000 entries; fetch it as a tar archive");
  std::ranges::sort(names);
  std::vector<std::string> entries;
  for (const std::string& name : names) {
    struct stat status {};
    if (::lstat((folder + '/' + name).c_str(), &status) != 0) continue;
    const char* special = S_ISLNK(status.st_mode) ? "link" : "other";
    const char* type = S_ISREG(status.st_mode) ? "file" : (S_ISDIR(status.st_mode) ? "folder" : special);
    entries.push_back(R"({"name":)" + json_string(name) + R"(,"type":")" + type + R"(","size":)" +
                      std::to_string(status.st_size) + '}');
  }
  put(STDOUT_FILENO, "list\n{\"entries\":[" + join(entries, ",") + "]}\n");
}

[[noreturn]] void become(const Arguments& command) {
  ::execv(command.at(0).c_str(), c_strings(command).data());
  throw Refusal("command_not_executable", SystemError("run " + command[0], errno).what());
}

void get(const std::string& path, bool as_tar) {
  struct stat status {};
  checked(::stat(path.c_str(), &status), "read", path);
  if (!S_ISDIR(status.st_mode)) return send_file(path, "file\n");
  if (!as_tar) return send_listing(path);
  put(STDOUT_FILENO, "tar\n");
  become({"/usr/bin/env", "tar", "-cf", "-", "-C", path, "."});
}

void execute(const std::string& path, const Arguments& command) {
  if (parent_of(command.at(0)) != programs_folder)
    throw Refusal("bad_request", "argv: the program is not in /sandbox/bin");
  try {
    const std::string folder = find_in_workspace(path);
    checked(::chdir(folder.c_str()), "enter", folder);
    ::setenv("PWD", folder.c_str(), 1);
  } catch (const Error& error) {
    throw Refusal("bad_cwd", std::string("cwd: ") + error.what());
  }
  become(command);
}

void obey(const Arguments& arguments) {
  const std::string& verb = arguments.at(0);
  const std::string& path = arguments.at(1);
  if (verb == "exec") return execute(path, {arguments.begin() + 2, arguments.end()});
  if (verb == "read") return send_file(find_in_workspace(path), "");
  if (verb == "get") return get(find_in_workspace(path), arguments.at(2) == "tar");
  if (verb == "unpack")
    return store_files(path, [&](const std::string& folder) { unpack(folder, arguments.at(2) == "gzip"); });
  if (verb != "write") throw Error("there is no verb " + quote(verb));
  store_file(path, [](const Fd& file) { receive_upload([&](std::string_view bytes) { put(file.get(), bytes); }); });
}

std::string code_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->code();
  const auto* failure = dynamic_cast<const SystemError*>(&error);
  const int number = failure != nullptr ? failure->number() : EIO;
  if (number == ENOENT) return "not_found";
  if (number == EDQUOT || number == ENOSPC) return "quota_exceeded";
  return number == EIO ? "capability_failed" : "path_conflict";
}

}  // namespace
}  // namespace postern::shell

int main(int count, char** arguments) {
  using namespace postern;
  try {
    shell::obey({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(
        write_all(STDERR_FILENO, shell::code_of(error) + ": " + printable(error.what(), 2000) + '\n'));
    return 126;
  }
}
