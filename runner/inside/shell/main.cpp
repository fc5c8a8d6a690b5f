#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/inside/shell/any_file.hpp"
#include "runner/inside/shell/download.hpp"
#include "runner/inside/shell/paths.hpp"
#include "runner/inside/shell/store.hpp"
#include "runner/inside/shell/unpack.hpp"
#include "runner/inside/shell/upload.hpp"

namespace postern::shell {
namespace {

using Arguments = std::vector<std::string>;

uint64_t number_at(const Arguments& arguments, size_t index) {
  return parse_number<uint64_t>(arguments.at(index)).value();
}

SpaceGuard space_for(const Arguments& arguments) {
  if (arguments.size() == 2) return {find_in_workspace(""), std::nullopt};
  return {find_in_workspace(""), DiskAmount{number_at(arguments, 2), number_at(arguments, 3)}};
}

void write_upload(const std::string& path, SpaceGuard space) {
  store_file(path, [&](const Fd& file) {
    Upload upload;
    space.take({0, 1});
    for (std::string_view bytes; !(bytes = upload.next()).empty();) {
      space.take({bytes.size(), 0});
      if (!write_all(file.get(), bytes)) throw_errno("write");
    }
  });
}

void unpack_upload(const std::string& path, SpaceGuard space) {
  store_files(path, [&](const std::string& folder) {
    Upload upload;
    TarReader archive{[&] { return upload.next(); }};
    unpack(archive, folder, space);
  });
}

void get(const std::string& path, bool as_tar, uint64_t max_hole_bytes) {
  struct stat status {};
  checked(::stat(path.c_str(), &status), "read", path);
  if (!S_ISDIR(status.st_mode)) return send_file(path, max_hole_bytes);
  as_tar ? send_archive(path, max_hole_bytes) : send_listing(path);
}

void execute(const std::string& path, bool is_anywhere, const Arguments& command) {
  if (parent_of(command.at(0)) != programs_folder)
    throw Refusal(ErrorCode::bad_request, "argv: the program is not in /sandbox/bin");
  try {
    const std::string folder = is_anywhere ? absolute_path(path) : find_in_workspace(path);
    checked(::chdir(folder.c_str()), "enter", folder);
    ::setenv("PWD", folder.c_str(), 1);
  } catch (const Error& error) {
    throw Refusal(ErrorCode::bad_cwd, std::string("cwd: ") + error.what());
  }
  ::execv(command.at(0).c_str(), c_strings(command).data());
  throw Refusal(ErrorCode::command_not_executable, SystemError("run " + command[0], errno).what());
}

void run_verb(const Arguments& arguments) {
  const std::string& verb = arguments.at(0);
  const std::string& path = arguments.at(1);
  if (verb == "exec" || verb == "exec-anywhere")
    return execute(path, verb != "exec", {arguments.begin() + 2, arguments.end()});
  if (verb == "file") return run_file_verb({arguments.begin() + 1, arguments.end()});
  if (verb == "remove") return remove_any(find_in_workspace(parent_of("./" + path)) + '/' + name_of(path));
  if (verb == "read") return send_part_of_file(find_in_workspace(path), 0, number_at(arguments, 2));
  if (verb == "get") return get(find_in_workspace(path), arguments.at(2) == "tar", number_at(arguments, 3));
  if (verb == "unpack") return unpack_upload(path, space_for(arguments));
  if (verb != "write") throw Error("there is no verb " + quote(verb));
  write_upload(path, space_for(arguments));
}

ErrorCode code_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->code();
  const auto* failure = dynamic_cast<const SystemError*>(&error);
  const int number = failure != nullptr ? failure->number() : EIO;
  if (number == ENOENT) return ErrorCode::not_found;
  if (number == EDQUOT || number == ENOSPC) return ErrorCode::quota_exceeded;
  return number == EIO ? ErrorCode::capability_failed : ErrorCode::path_conflict;
}

}  // namespace
}  // namespace postern::shell

int main(int count, char** arguments) {
  using namespace postern;
  try {
    shell::run_verb({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(
        write_all(STDERR_FILENO, token(shell::code_of(error)) + ": " + printable(error.what(), 2000) + '\n'));
    return 126;
  }
}
