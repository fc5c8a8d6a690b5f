#include "base/watch.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/error.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

// File times come from a coarse clock. Once a stamp is this old, the next write is sure to change it.
constexpr std::chrono::nanoseconds clock_tick = 20ms;

}  // namespace

std::optional<bool> ask_lease(int fd) {
  ::fcntl(fd, F_SETSIG, SIGURG);  // A writer that meets the lease signals us; this signal is ignored.
  if (::fcntl(fd, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN ? std::optional{true} : std::nullopt;
  ::fcntl(fd, F_SETLEASE, F_UNLCK);
  return false;
}

std::vector<FileEvent> take_file_events(int inotify) {
  std::vector<FileEvent> events;
  alignas(inotify_event) std::array<char, 16384> buffer{};
  int queued = 1 << 20;
  ::ioctl(inotify, FIONREAD, &queued);
  for (ssize_t size = 0, left = queued; left > 0 && (size = ::read(inotify, buffer.data(), buffer.size())) > 0;
       left -= size) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      at += sizeof(inotify_event) + event->len;
      events.push_back({event->wd, event->mask, event->len > 0 ? event->name : ""});
    }
  }
  return events;
}

// Without inotify (its instances are rationed), leases and stamps still work.
WriterWatch::WriterWatch() : inotify_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}

int WriterWatch::watch_folder(const std::string& folder) {
  return ::inotify_add_watch(inotify_.get(), folder.c_str(),
                             IN_MODIFY | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE);
}

void WriterWatch::catch_up() {
  for (const FileEvent& event : take_file_events(inotify_.get())) {
    const Key key{event.watch, event.name};
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      modified_.clear();
      created_.clear();
    } else if ((event.mask & IN_MODIFY) != 0) {
      modified_.insert(key);
    } else if ((event.mask & IN_CREATE) != 0) {
      created_.insert(key);
    } else {
      modified_.erase(key);
      created_.erase(key);
    }
  }
}

bool WriterWatch::has_writer(int fd, const std::string& path, const FileStamp& stamp) {
  // The folder's watch sees a file from its creation; the file's own sees through a bind mount.
  const std::string real = real_path(path);
  const size_t slash = real.rfind('/');
  const Key in_folder{watch_folder(real.substr(0, slash + 1)), real.substr(slash + 1)};
  const Key itself{::inotify_add_watch(inotify_.get(), real.c_str(), IN_MODIFY | IN_CLOSE_WRITE), ""};
  if (const auto known = ask_lease(fd)) return *known;
  catch_up();
  return modified_.contains(itself) || modified_.contains(in_folder) ||
         (stamp.size == 0 && created_.contains(in_folder));
}

std::optional<WriterWatch::Version> WriterWatch::read_if_settled(const std::string& path, size_t limit) {
  const Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
  const FileStamp stamp = stamp_of(file);
  if (!stamp.regular) throw Error(path + " is not a regular file");
  const auto age = std::chrono::system_clock::now() - stamp.changed;
  if (age < clock_tick) std::this_thread::sleep_for(std::min(clock_tick - age, clock_tick));

  if (has_writer(file.get(), path, stamp)) return std::nullopt;
  std::string bytes = read_opened_file(file.get(), path, limit);
  // Being replaced by a rename changes a file's stamp too, but not its content.
  const FileStamp after = stamp_of(file);
  if (after.size != stamp.size || after.modified != stamp.modified) return std::nullopt;
  return Version{stamp, std::move(bytes)};
}

}  // namespace postern
