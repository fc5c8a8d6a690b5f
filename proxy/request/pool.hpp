#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include "deny/tiers.hpp"
#include "net/io/socket.hpp"

namespace postern {

// Idle upstream connections of plain HTTP. A connection is handed out only for the `owner` that it was
// made for, and only to someone who has just vetted its address again.
class Pool {
 public:
  static constexpr std::chrono::seconds idle_time{30};

  explicit Pool(size_t capacity) : capacity_(capacity) {}

  void put(std::string owner, const Endpoint& peer, Socket socket);
  std::optional<Socket> take(std::string owner, const Vetted& peer);

  // Closes those that have been idle for too long, or that the other side has closed.
  void prune(Deadline now);
  void clear();

 private:
  using Key = std::pair<std::string, Endpoint>;
  struct Idle;
  using Index = std::multimap<Key, std::list<Idle>::iterator>;
  struct Idle {
    Socket socket;
    Deadline expires;
    Index::iterator index_entry;
  };

  void remove(std::list<Idle>::iterator idle);

  size_t capacity_;
  std::list<Idle> oldest_first_;
  Index index_;
};

}  // namespace postern
