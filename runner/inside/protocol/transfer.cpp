#include "runner/inside/protocol/transfer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/file.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern::transfer {
namespace {

constexpr size_t piece_bytes = 65536;
constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

Message next_message(const Channel& channel, Deadline deadline) {
  for (PacketReader reader{2 * piece_bytes}; Clock::now() <= deadline; wait_readable(channel.fd(), deadline)) {
    const Transfer progress = reader.read_from(channel.fd());
    if (progress == Transfer::complete) return decode<Message>(reader.take());
    if (progress == Transfer::closed) throw Error("the connection was lost");
  }
  throw Error("the copy takes more than five minutes");
}

class Receiver {
 public:
  Receiver(const Fd& top, uint64_t max_bytes) : top_(top), bytes_left_(max_bytes) {}

  void add(Entry entry) {
    entry_ = std::move(entry);
    const Fd folder = open_parent(entry_.path);
    const std::string name = name_of(entry_.path);
    switch (entry_.kind) {
      case Kind::folder:
        created(::mkdirat(folder.get(), name.c_str(), S_IRWXU));
        return void(created(::fchmodat(folder.get(), name.c_str(), (entry_.mode & 0777) | S_IRWXU, 0)));
      case Kind::file: return add_file(folder, name);
      case Kind::link: return void(created(::symlinkat(entry_.target.c_str(), folder.get(), name.c_str())));
      case Kind::hard_link: return add_hard_link(folder, name);
      case Kind::removal: return void(created(::mkfifoat(folder.get(), name.c_str(), S_IRUSR)));
    }
  }

  void add(const Piece& piece) {
    if (!file_) return;
    if (piece.offset > entry_.size || piece.bytes.size() > entry_.size - piece.offset) throw_malformed_message();
    checked(::lseek(file_.get(), static_cast<off_t>(piece.offset), SEEK_SET), "write", printable(entry_.path));
    if (!write_all(file_.get(), piece.bytes)) throw_errno("write", printable(entry_.path));
  }

  void close_file() {
    if (!file_) return;
    const auto seconds = std::chrono::floor<std::chrono::seconds>(entry_.modified);
    const timespec modified{seconds.count(), (entry_.modified - seconds).count()};
    created(::futimens(std::exchange(file_, {}).get(), std::array{modified, modified}.data()));
  }

 private:
  int created(int result) const { return checked(result, "create", printable(entry_.path)); }

  void spend(uint64_t bytes) {
    if (bytes > bytes_left_) throw Error("with " + quote(entry_.path) + ", the files are too large");
    bytes_left_ -= bytes;
  }

  // gVisor may lack openat2, so it goes a name at a time.
  Fd open_parent(const std::string& path) const {
    const std::vector<std::string_view> names = split(path, "/");
    if (names.size() > max_depth || path.size() >= PATH_MAX)
      throw Error(printable(path, 100) + " is nested more than 256 deep, or its path is too long");
    const auto is_dots = [](std::string_view name) { return name == "." || name == ".."; };
    if (names.size() != static_cast<size_t>(std::ranges::count(path, '/')) + 1 ||
        path.find('\0') != std::string::npos || std::ranges::any_of(names, is_dots))
      throw_malformed_message();
    Fd folder = duplicate(top_.get());
    for (size_t i = 0; i + 1 < names.size(); ++i)
      folder = Fd{created(::openat(folder.get(), std::string(names[i]).c_str(), folder_flags))};
    return folder;
  }

  void add_file(const Fd& folder, const std::string& name) {
    spend(entry_.size);
    file_ = Fd{created(::openat(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR))};
    created(::fchmod(file_.get(), (entry_.mode & 0777) | S_IRUSR));
    created(::ftruncate(file_.get(), static_cast<off_t>(entry_.size)));
  }

  void add_hard_link(const Fd& folder, const std::string& name) {
    const Fd other = open_parent(entry_.target);
    const std::string first = name_of(entry_.target);
    const auto status = stat_at(first, AT_SYMLINK_NOFOLLOW, other.get());
    if (!status || !S_ISREG(status->st_mode)) throw Error(quote(entry_.path) + " is a hard link to no file");
    spend(status->st_size);
    created(::linkat(other.get(), first.c_str(), folder.get(), name.c_str(), 0));
  }

  const Fd& top_;
  uint64_t bytes_left_;
  Entry entry_{};
  Fd file_;
};

void receive_entries(const Channel& channel, Receiver& receiver,
                     const std::function<bool(const Entry&)>& is_wanted) {
  const Deadline deadline = Clock::now() + timeout;
  for (size_t entries = 0;;) {
    Message message = next_message(channel, deadline);
    if (const auto* piece = std::get_if<Piece>(&message)) {
      receiver.add(*piece);
      continue;
    }
    receiver.close_file();
    if (std::holds_alternative<End>(message)) return;
    if (const auto* failed = std::get_if<Failed>(&message)) throw Error(printable(failed->message));
    if (++entries > max_entries) throw Error("there are more than 1,000,000 files");
    if (auto entry = expect<Entry>(std::move(message)); is_wanted(entry)) receiver.add(std::move(entry));
  }
}

}  // namespace

void read_pieces(const Fd& file, const std::string& path, uint64_t size,
                 const std::function<void(uint64_t, std::string_view)>& take) {
  std::string bytes(std::min<uint64_t>(size, piece_bytes), '\0');
  for (uint64_t offset = 0, count = 0; offset < size; offset += count) {
    count = checked(::read(file.get(), bytes.data(), std::min<uint64_t>(bytes.size(), size - offset)), "read",
                    printable(path));
    if (count == 0) throw Error(quote(path) + " shrank while it was read");
    take(offset, std::string_view{bytes}.substr(0, count));
  }
}

std::string read_link(const Fd& folder, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  target.resize(checked(::readlinkat(folder.get(), name.c_str(), target.data(), target.size()), "read", name));
  return target;
}

void Sender::send(const Message& message) {
  if (Clock::now() <= deadline_ && channel_.send<Message>(message)) return;
  const Message reason = next_message(channel_, deadline_);
  const auto* failed = std::get_if<Failed>(&reason);
  throw Error(failed != nullptr ? printable(failed->message) : "the connection was lost");
}

void Sender::send_content(const Fd& file, const Entry& entry) {
  read_pieces(file, entry.path, entry.size, [&](uint64_t offset, std::string_view bytes) {
    const bool is_hole = bytes.find_first_not_of('\0') == std::string_view::npos;
    if (!is_hole || Clock::now() > deadline_) send(Piece{offset, std::string(bytes)});
  });
}

void Sender::add(const Fd& folder, const std::string& name, const std::string& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) send(Entry{Kind::folder, path, status.st_mode});
  if (S_ISLNK(status.st_mode)) send(Entry{.kind = Kind::link, .path = path, .target = read_link(folder, name)});
  if (!S_ISREG(status.st_mode)) return;
  if (status.st_nlink > 1) {
    const auto [first, is_new] = first_paths_.try_emplace({status.st_dev, status.st_ino}, path);
    if (!is_new) return send(Entry{.kind = Kind::hard_link, .path = path, .target = first->second});
  }
  const Fd file{checked(::openat(folder.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
                        "read", printable(path))};
  const FileStamp stamp = stamp_of(file);
  const Entry entry{Kind::file, path, status.st_mode, static_cast<uint64_t>(stamp.size),
                    std::max<std::chrono::nanoseconds>(stamp.modified.time_since_epoch(), {})};
  send(entry);
  send_content(file, entry);
}

void Sender::add_removal(const std::string& path) { send(Entry{Kind::removal, path}); }

void Sender::finish() {
  send(End{});
  const Message answer = next_message(channel_, deadline_);
  if (const auto* failed = std::get_if<Failed>(&answer)) throw Error(printable(failed->message));
}

void receive(const Channel& channel, const Fd& top, uint64_t max_bytes,
             const std::function<bool(const Entry&)>& is_wanted) {
  try {
    Receiver receiver{top, max_bytes};
    receive_entries(channel, receiver, is_wanted);
  } catch (const Error& error) {
    static_cast<void>(channel.send<Message>(Failed{error.what()}));
    throw;
  }
  static_cast<void>(channel.send<Message>(Done{}));
}

}  // namespace postern::transfer
