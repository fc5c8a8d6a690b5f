#include "proxy/request/pool.hpp"

namespace postern {

void Pool::put(std::string owner, const Endpoint& peer, Socket socket) {
  const auto idle = oldest_first_.insert(oldest_first_.end(), {std::move(socket), Clock::now() + idle_time});
  idle->index_entry = index_.emplace(Key{std::move(owner), peer}, idle);
  idle->place = std::make_shared<std::list<Idle>::iterator>(idle);
  // This wait goes along with a socket that is taken. Asio then needs no system call to wait for the response.
  idle->socket.async_wait(Socket::wait_read,
                          [this, place = std::weak_ptr{idle->place}](const boost::system::error_code& /*error*/) {
                            if (const auto still_idle = place.lock()) remove(*still_idle);
                          });
  if (oldest_first_.size() > capacity_) remove(oldest_first_.begin());
}

std::optional<Socket> Pool::take(std::string owner, const Vetted& peer) {
  const Key key{std::move(owner), peer.endpoint()};
  auto newest = index_.upper_bound(key);
  if (newest == index_.begin() || (--newest)->first != key) return std::nullopt;
  Socket socket = std::move(newest->second->socket);
  remove(newest->second);
  return socket;
}

void Pool::prune(Deadline now) {
  while (!oldest_first_.empty() && oldest_first_.front().expires <= now) remove(oldest_first_.begin());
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
