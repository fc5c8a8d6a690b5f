#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "deny/tiers.hpp"
#include "net/io/socket.hpp"

namespace postern {

// Idle upstream connections of plain HTTP. A connection is handed out only for the `owner` that it was
// made for, and only to someone who has just vetted its address again. One that the origin closes, or sends
// anything on, is dropped.
class Pool {
 public:
  static constexpr std::chrono::seconds idle_time{30};

  explicit Pool(size_t capacity) : capacity_(capacity) {}

  void put(std::string owner, const Endpoint& peer, Socket socket);
  std::optional<Socket> take(std::string owner, const Vetted& peer);

  // Closes those that have been idle for too long.
  void prune(Deadline now);
  void clear();

 private:
  using Key = std::pair<std::string, Endpoint>;
  struct Idle;
  using Index = std::multimap<Key, std::list<Idle>::iterator>;
  struct Idle {
    Socket socket;
    Deadline expires;
    Index::iterator index_entry{};
    std::shared_ptr<std::list<Idle>::iterator> place{};  // For a wait, which may outlast this entry.
  };

  void remove(std::list<Idle>::iterator idle);

  size_t capacity_;
  std::list<Idle> oldest_first_;
  Index index_;
};

}  // namespace postern
