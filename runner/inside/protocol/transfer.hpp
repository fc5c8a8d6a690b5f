#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>
#include <string>

#include "base/channel.hpp"

// How a workspace travels into a container, and its changes back. Each way is a list of entries, in which a folder
// comes before what is in it, and then End. The receiver answers Done or Failed.

namespace postern::transfer {

inline constexpr std::chrono::minutes timeout{5};  // For each way.
inline constexpr size_t max_entries = 1'000'000;
inline constexpr size_t max_depth = 256;

enum class Kind { folder, file, link, hard_link, removal };
constexpr Kind last_enumerator(Kind /*any*/) { return Kind::removal; }

struct Entry {
  Kind kind;
  std::string path;
  uint32_t mode = 0;
  uint64_t size = 0;
  std::chrono::nanoseconds modified{};
  std::string target{};  // Of a hard link, it is the path of an earlier entry.
};

// A part of the last entry's content. What no piece covers is a hole.
struct Piece {
  uint64_t offset = 0;
  std::string bytes;
};

struct End {};

using Message = std::variant<Entry, Piece, End, Done, Failed>;

// Each call throws if the receiver has failed, with its reason.
class Sender {
 public:
  explicit Sender(const Channel& channel) : channel_(channel) {}

  // Sends `name` of `folder` as `path`, unless it is neither a file, a folder nor a link.
  void add(const Fd& folder, const std::string& name, const std::string& path, const struct stat& status);
  void add_removal(const std::string& path);
  void finish();

 private:
  void send(const Message& message);
  void send_content(const Fd& file, const Entry& entry);

  const Channel& channel_;
  Deadline deadline_ = Clock::now() + timeout;
  std::map<std::pair<dev_t, ino_t>, std::string> first_paths_;  // Of files that have several.
};

// Writes the entries that are `wanted` into the empty folder `top`, trusting nothing that is sent. No link is
// followed, and a removal becomes a named pipe. Files have no setuid bit, and their owner can read them. Sizes
// count as they read, with holes and every hard link. Throws past `max_bytes` and the limits above.
void receive(const Channel& channel, const Fd& top, uint64_t max_bytes,
             const std::function<bool(const Entry&)>& is_wanted);

// Gives the content of a file in pieces, with their offsets.
void read_pieces(const Fd& file, const std::string& path, uint64_t size,
                 const std::function<void(uint64_t, std::string_view)>& take);

std::string read_link(const Fd& folder, const std::string& name);

}  // namespace postern::transfer
