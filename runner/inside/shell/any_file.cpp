#include "runner/inside/shell/any_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/inside/shell/download.hpp"
#include "runner/inside/shell/file_entry.hpp"
#include "runner/inside/shell/gunzip.hpp"
#include "runner/inside/shell/upload.hpp"
#include "runner/inside/shell/watch.hpp"

namespace postern::shell {
namespace {

constexpr uint64_t max_hole_bytes = uint64_t{4} << 30;

void print_entry(const std::string& path) {
  const std::optional<std::string> entry = describe_entry(path);
  if (!entry) throw SystemError("find " + path, ENOENT);
  print_line(*entry);
}

// Each folder comes before its entries. One beneath the first that cannot be read is listed as empty.
void list(const std::string& top, uint64_t depth) {
  std::vector<std::pair<std::string, uint64_t>> next;
  const auto enter = [&](const std::string& folder, uint64_t level) {
    std::vector<std::string> names = list_folder(folder);
    std::ranges::sort(names, std::greater{});
    for (const std::string& name : names) next.emplace_back((folder == "/" ? "" : folder) + '/' + name, level);
  };
  for (enter(top, 1); !next.empty();) {
    const auto [path, level] = next.back();
    next.pop_back();
    if (const std::optional<std::string> entry = describe_entry(path)) print_line(*entry);
    if (level < depth && is_folder(path) && ::access(path.c_str(), R_OK | X_OK) == 0) enter(path, level + 1);
  }
}

void copy(const ByteSource& source, const Fd& file, const std::string& path) {
  for (std::string_view bytes; !(bytes = source()).empty();) {
    if (!write_all(file.get(), bytes)) throw_errno("write", path);
  }
}

// It writes in place, so that links and watchers see an ordinary write. An upload that is cut off changes nothing:
// it goes to a nameless file first, unless there is nothing to lose.
void write_file(const std::string& path, const ByteSource& source) {
  make_folders(parent_of(path), 0755);
  if (const Fd made{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)}) {
    try {
      return copy(source, made, path);
    } catch (const Error&) {
      ::unlink(path.c_str());
      throw;
    }
  }
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_NONBLOCK, 0644);
  if (!stamp_of(file).regular) throw Refusal(ErrorCode::bad_request, "path: " + quote(path) + " is not a file");
  const Fd draft = memory_file("");
  copy(source, draft, path);
  const off_t size = stamp_of(draft).size;
  // Where the filesystem can, it refuses now what would not fit.
  if (size > 0 && ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    throw_errno("write", path);
  checked(::lseek(draft.get(), 0, SEEK_SET), "write", path);
  for (std::string piece; read_some(draft.get(), piece); piece.clear()) {
    if (!write_all(file.get(), piece)) throw_errno("write", path);
  }
  checked(::ftruncate(file.get(), size), "write", path);
}

void write_upload(const std::string& path, bool is_compressed) {
  Upload upload;
  const ByteSource plain = [&] { return upload.next(); };
  if (!is_compressed) return write_file(path, plain);
  Gunzip gunzip{plain};
  write_file(path, [&] { return gunzip.next(); });
}

}  // namespace

std::string absolute_path(std::string_view path) {
  const bool is_in_home = is_within(path, "~");
  std::string whole{path.substr(is_in_home ? 1 : 0)};
  if (!path.starts_with('/')) whole = variable(is_in_home ? "HOME" : "PWD") + '/' + whole;
  std::string plain;
  for (const std::string_view name : split(whole, "/")) {
    if (name != ".") plain.append("/").append(name);
  }
  if (is_within(plain, home_link) && !exists(home_link))
    plain.replace(0, std::string_view{home_link}.size(), "/workspace");
  return plain.empty() ? "/" : plain;
}

void remove_any(const std::string& path) {
  if (is_folder(path)) return remove_tree(path);
  checked(::unlink(path.c_str()), "remove", path);
}

void run_file_verb(const std::vector<std::string>& arguments) {
  const std::string& verb = arguments.at(0);
  const std::string path = absolute_path(arguments.at(1));
  const auto number = [&](size_t index) { return parse_number<uint64_t>(arguments.at(index)).value(); };
  if (verb == "get") return send_file(real_path(path), max_hole_bytes);
  if (verb == "read") return send_part_of_file(real_path(path), number(2), number(3));
  if (verb == "list") return list(path, number(2));
  if (verb == "watch") return watch_folder(path, number(2) != 0);
  if (verb == "remove") return describe_entry(path) ? remove_any(path) : void();
  if (verb == "write") {
    write_upload(path, number(2) != 0);
  } else if (verb == "make-folder") {
    if (is_folder(path + "/.")) throw Refusal(ErrorCode::already_exists, "path: " + quote(path) + " exists");
    make_folders(path, 0755);
    if (!is_folder(path)) throw SystemError("create " + path, EEXIST);
  } else if (verb == "move") {
    const std::string source = absolute_path(arguments.at(2));
    if (describe_entry(source)) make_folders(parent_of(path), 0755);
    checked(::rename(source.c_str(), path.c_str()), "move", source);
  } else if (verb != "stat") {
    throw Error("there is no verb " + quote(verb));
  }
  print_entry(path);
}

}  // namespace postern::shell
