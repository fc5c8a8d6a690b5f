#include "runner/inside/shell/watch.hpp"

#include <sys/inotify.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/shell/file_entry.hpp"

namespace postern::shell {
namespace {

const char* name_of_change(uint32_t mask) {
  if ((mask & (IN_CREATE | IN_MOVED_TO)) != 0) return "create";
  if ((mask & IN_MOVED_FROM) != 0) return "rename";
  if ((mask & IN_DELETE) != 0) return "remove";
  return (mask & IN_MODIFY) != 0 ? "write" : "chmod";
}

class FolderWatch {
 public:
  FolderWatch(std::string top, bool is_recursive) : top_(std::move(top) + '/'), is_recursive_(is_recursive) {
    add("", false);
  }

  void run() {
    for (std::string bytes; !folders_.empty() && read_some(inotify_.get(), bytes); bytes.clear()) {
      for (size_t at = 0; at < bytes.size();) {
        inotify_event event{};
        std::memcpy(&event, bytes.data() + at, sizeof event);
        take(event.wd, event.mask, event.len == 0 ? "" : bytes.c_str() + at + sizeof event);
        at += sizeof event + event.len;
      }
    }
  }

 private:
  static void report(uint32_t mask, const std::string& name) {
    print_line(R"({"change":")" + std::string(name_of_change(mask)) + R"(","name":)" + json_string(name) + '}');
  }

  // A new folder may have been filled before it is watched.
  void add(const std::string& first, bool is_new) {
    constexpr uint32_t changes = IN_CREATE | IN_MOVE | IN_DELETE | IN_MODIFY | IN_ATTRIB | IN_ONLYDIR;
    for (std::vector<std::string> next{first}; !next.empty();) {
      const std::string folder = std::move(next.back());
      next.pop_back();
      try {
        folders_[checked(::inotify_add_watch(inotify_.get(), (top_ + folder).c_str(), changes), "watch",
                         top_ + folder)] = folder;
        for (const std::string& name : is_recursive_ ? list_folder(top_ + folder) : std::vector<std::string>{}) {
          if (is_new) report(IN_CREATE, folder + name);
          if (is_folder(top_ + folder + name)) next.push_back(folder + name + '/');
        }
      } catch (const SystemError& error) {
        if (folder.empty() || error.number() == ENOSPC) throw;  // Any other has gone, or is closed to us.
      }
    }
  }

  void take(int watch, uint32_t mask, const std::string& name) {
    if ((mask & IN_Q_OVERFLOW) != 0) throw Error("the changes came faster than they were read, and some are lost");
    if ((mask & IN_IGNORED) != 0) folders_.erase(watch);
    if (name.empty() || !folders_.contains(watch)) return;
    const std::string path = folders_[watch] + name;
    report(mask, path);
    if (!is_recursive_ || (mask & IN_ISDIR) == 0) return;
    if ((mask & (IN_CREATE | IN_MOVED_TO)) != 0) add(path + '/', true);
    if ((mask & IN_MOVED_FROM) != 0)
      std::erase_if(folders_, [&](const auto& each) { return each.second.starts_with(path + '/'); });
  }

  std::string top_;
  bool is_recursive_;
  Fd inotify_{checked(::inotify_init1(IN_CLOEXEC), "start watching")};
  std::map<int, std::string> folders_;  // Relative to the top, and ending in "/".
};

}  // namespace

void watch_folder(const std::string& path, bool is_recursive) {
  FolderWatch watch{path, is_recursive};
  print_line("{}");
  watch.run();
}

}  // namespace postern::shell
