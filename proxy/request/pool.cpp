#include "proxy/request/pool.hpp"

namespace postern {

void Pool::put(std::string owner, const Endpoint& peer, Socket socket) {
  const auto idle = oldest_first_.insert(oldest_first_.end(), {std::move(socket), Clock::now() + idle_time, {}});
  idle->index_entry = index_.emplace(Key{std::move(owner), peer}, idle);
  if (oldest_first_.size() > capacity_) remove(oldest_first_.begin());
}

std::optional<Socket> Pool::take(std::string owner, const Vetted& peer) {
  const Key key{std::move(owner), peer.endpoint()};
  for (;;) {
    auto newest = index_.upper_bound(key);
    if (newest == index_.begin() || (--newest)->first != key) return std::nullopt;
    Socket socket = std::move(newest->second->socket);
    remove(newest->second);
    if (is_quiet(socket)) return socket;
  }
}

void Pool::prune(Deadline now) {
  for (auto next = oldest_first_.begin(); next != oldest_first_.end();) {
    const auto idle = next++;
    if (idle->expires <= now || !is_quiet(idle->socket)) remove(idle);
  }
}

void Pool::clear() {
  index_.clear();
  oldest_first_.clear();
}

void Pool::remove(std::list<Idle>::iterator idle) {
  index_.erase(idle->index_entry);
  oldest_first_.erase(idle);
}

}  // namespace postern
