#include "proxy/credentials/helper_line.hpp"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace postern {

using namespace credentials;

HelperLine::HelperLine(Fd channel, std::vector<Placeholder> placeholders)
    : placeholders_(std::move(placeholders)), channel_(std::move(channel)) {
  for (const Placeholder& placeholder : placeholders_) hosts_.push_back(list_hosts(placeholder.hosts));
}

std::vector<const Placeholder*> HelperLine::placeholders_for(const Target& target) const {
  std::vector<const Placeholder*> found;
  for (size_t i = 0; i < placeholders_.size(); ++i) {
    if (hosts_[i]->match(target).allowed()) found.push_back(&placeholders_[i]);
  }
  return found;
}

// The kernel takes so small a message whole or not at all.
bool HelperLine::send(const TakeOver& order) {
  const std::lock_guard lock{mutex_};
  return PacketWriter{encode(order)}.write_to(channel_.get()) == Transfer::complete;
}

Awaitable<OriginHandshake> HelperLine::hand_over(Stream& stream, TakeOver order) {
  constexpr size_t max_answer_bytes = 4096;
  order.origin = Fd{stream.detach().release()};
  auto [ours, theirs] = make_socket_pair();
  order.proxy = std::move(theirs);
  stream.attach(make_socket(stream.executor(), std::move(ours)));
  bool is_served = send(order);
  order.origin.reset();
  order.proxy.reset();
  boost::system::error_code ignored;  // Whatever has ended the wait, the stream knows of it.
  // await_input() can end with nothing to read, and does not wait again until the stream itself has read.
  for (PacketReader answer{max_answer_bytes}; is_served;) {
    is_served = co_await stream.await_input();
    const Transfer transfer = is_served ? answer.read_from(stream.socket().native_handle()) : Transfer::closed;
    if (transfer == Transfer::complete) co_return decode<OriginHandshake>(answer.take());
    is_served = transfer == Transfer::must_wait;
    if (is_served)
      co_await stream.socket().async_wait(Socket::wait_read,
                                          asio::redirect_error(asio::use_awaitable_t<Executor>{}, ignored));
  }
  co_return OriginHandshake{Reason::connection_failed,
                            "the process that holds the credentials has stopped, or is too busy"};
}

}  // namespace postern
