#include "net/log/log_writer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "net/log/line_tally.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

// After a write, further lines gather for this long. A busy log waits longer, since each write interrupts the
// proxy.
constexpr auto gathering_time = 4ms;
constexpr auto busy_gathering_time = 20ms;
constexpr size_t busy_bytes = 4096;  // In one batch.
constexpr auto retry_time = 200ms;
constexpr size_t write_bytes = 65536;
constexpr size_t kept_bytes = size_t{1} << 20;  // Of a buffer, from one batch to the next.

uint64_t count_lines(std::string_view text) {
  uint64_t count = 0;
  for (size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) ++count;
  return count;
}

bool ends_in_torn_line(const std::string& path) {
  const auto stamp = stamp_of(path);
  if (!stamp || !stamp->regular || stamp->size == 0) return false;
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  char last = '\n';
  return ::pread(file.get(), &last, 1, stamp->size - 1) == 1 && last != '\n';
}

bool is_deleted(const Fd& file) {
  struct stat status {};
  return ::fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

bool is_same_file(const FileStamp& one, const FileStamp& other) {
  return one.device == other.device && one.inode == other.inode;
}

// Where a line that has a tally stands in its batch.
struct TalliedLine {
  size_t start;
  size_t size;
  std::shared_ptr<LineTally> tally;
};

}  // namespace

struct LogWriter::State {
  Fd file;  // The thread's alone.
  Options options;

  std::mutex mutex;
  std::condition_variable changed;
  std::string queue;
  std::vector<TalliedLine> tallied;
  uint64_t unreported = 0;  // Dropped since the last gap line.
  bool reopen_wanted = false;
  bool gathering = false;  // The thread will look at the queue soon, without being woken.
  bool closing = false;
  bool finished = false;
  bool abandoned = false;  // The owner has left, and `complain` with it.

  std::atomic<uint64_t> lost = 0;
  std::atomic<uint64_t> in_hand = 0;  // Lines that the thread has taken and not yet written.
  std::atomic<bool> failing = false;
  std::atomic<bool> cannot_reopen = false;  // The path no longer leads to `file`, and opening it fails.

  void complain(const std::string& problem) {
    const std::lock_guard lock{mutex};
    if (!abandoned) options.complain(problem);
  }

  // Opens the path again if it leads to another file, or to none. A log that was only renamed waits for reopen(),
  // since logrotate expects to create the next one itself. True if the file is now another one.
  bool follow_path() {
    std::unique_lock lock{mutex};
    const bool is_wanted = std::exchange(reopen_wanted, false) || cannot_reopen;
    lock.unlock();
    if (options.path.empty()) return false;
    try {
      const std::optional<FileStamp> named = stamp_of(options.path);
      const bool has_moved = named ? !is_same_file(*named, stamp_of(file)) : is_wanted || is_deleted(file);
      if (has_moved) file = open_file(options.path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, 0640);
      if (cannot_reopen.exchange(false)) complain("writing to " + options.path + " works again");
      return has_moved;
    } catch (const Error& error) {
      if (!cannot_reopen.exchange(true)) {
        complain(
            fmt::format("{}; let the user id {} write to it, as with logrotate's \"create 0640 USER GROUP\". Until "
                        "then records go to the old file, or wait in memory once that is deleted",
                        error.what(), ::geteuid()));
      }
      return false;
    }
  }

  // False if the owner has left.
  bool wait_to_retry() {
    std::this_thread::sleep_for(retry_time);
    const std::lock_guard lock{mutex};
    return !abandoned;
  }

  void write_out(std::string_view batch, std::span<const TalliedLine> lines) {
    for (size_t done = 0; done < batch.size();) {
      // A new file gets the whole of a line that the old one got part of.
      if (follow_path()) done = batch.substr(0, done).rfind('\n') + 1;
      if (cannot_reopen && is_deleted(file)) {
        if (!wait_to_retry()) return;
        continue;
      }
      std::string_view piece = batch.substr(done, write_bytes);
      if (const size_t end = piece.rfind('\n'); end != std::string_view::npos) piece = piece.substr(0, end + 1);
      const ssize_t written = ::write(file.get(), piece.data(), piece.size());
      if (written >= 0) {
        in_hand -= count_lines(piece.substr(0, static_cast<size_t>(written)));
        done += static_cast<size_t>(written);
        for (; !lines.empty() && lines[0].start + lines[0].size <= done; lines = lines.subspan(1))
          lines[0].tally->note_written(batch.substr(lines[0].start, lines[0].size));
        if (failing.exchange(false)) complain("writing works again");
      } else if (errno == EAGAIN) {
        wait_for(file.get(), POLLOUT, Clock::now() + retry_time);
      } else if (errno != EINTR) {
        const SystemError error{"write", errno};
        if (!failing.exchange(true)) complain(fmt::format("{}; records wait in memory", error.what()));
        if (!wait_to_retry()) return;
      }
    }
  }

  void run() {
    std::unique_lock lock{mutex};
    for (std::string batch; !abandoned && !(closing && queue.empty() && unreported == 0); batch.clear()) {
      if (batch.capacity() > kept_bytes) std::string{}.swap(batch);
      const auto has_work = [&] { return !queue.empty() || unreported > 0 || reopen_wanted || closing; };
      if (cannot_reopen) {
        changed.wait_for(lock, retry_time, has_work);
      } else {
        changed.wait(lock, has_work);
      }
      batch.swap(queue);
      const std::vector<TalliedLine> lines = std::exchange(tallied, {});
      if (unreported > 0) batch += options.gap_line(std::exchange(unreported, 0));
      in_hand = count_lines(batch);
      lock.unlock();
      if (batch.empty()) follow_path();
      write_out(batch, lines);
      lock.lock();
      gathering = true;
      changed.wait_for(lock, batch.size() < busy_bytes ? gathering_time : busy_gathering_time,
                       [&] { return closing; });
      gathering = false;
    }
    finished = true;
    changed.notify_all();
  }
};

LogWriter::LogWriter(Fd file, Options options) : state_(std::make_shared<State>()) {
  state_->file = std::move(file);
  state_->options = std::move(options);
  thread_ = std::thread{[state = state_] { state->run(); }};
}

LogWriter::~LogWriter() {
  State& state = *state_;
  std::unique_lock lock{state.mutex};
  state.closing = true;
  state.changed.notify_all();
  state.abandoned = !state.changed.wait_for(lock, flush_time, [&] { return state.finished; });
  const uint64_t lost = state.lost + state.in_hand + count_lines(state.queue);
  if (lost > 0) state.options.complain(fmt::format("{} records were lost", lost));
  if (state.abandoned) {
    thread_.detach();
  } else {
    lock.unlock();
    thread_.join();
  }
}

void LogWriter::write(std::string_view line, const std::shared_ptr<LineTally>& tally) {
  State& state = *state_;
  if (tally) tally->note_offered();
  const std::lock_guard lock{state.mutex};
  if (state.queue.empty() && !state.gathering) state.changed.notify_all();
  if (state.unreported == 0 && state.queue.size() + line.size() <= state.options.queue_bytes) {
    state.queue += line;
    if (tally) state.tallied.push_back({state.queue.size() - line.size(), line.size(), tally});
    return;
  }
  if (tally) tally->note_dropped();
  ++state.lost;
  if (state.unreported++ == 0) state.options.complain("it is not keeping up; records are being lost and counted");
}

void LogWriter::reopen() {
  const std::lock_guard lock{state_->mutex};
  state_->reopen_wanted = true;
  state_->changed.notify_all();
}

uint64_t LogWriter::lost() const { return state_->lost; }

bool LogWriter::is_failing() const { return state_->failing || state_->cannot_reopen; }

MessageLog::MessageLog()
    : writer_(duplicate(STDERR_FILENO),
              {.gap_line = [](uint64_t lost) { return fmt::format("postern: {} messages were lost\n", lost); }}) {}

Fd open_log(const std::string& path) {
  // By name, standard output cannot be opened if it is a socket, as under systemd.
  if (path == "-" || path == "/dev/stdout") return duplicate(STDOUT_FILENO);
  if (path == "/dev/stderr") return duplicate(STDERR_FILENO);
  Fd log = open_file(path, O_WRONLY | O_APPEND | O_CREAT, 0640);
  if (ends_in_torn_line(path))
    static_cast<void>(write_all(log.get(), "\n"));  // On a full disk we start all the same.
  return log;
}

}  // namespace postern
