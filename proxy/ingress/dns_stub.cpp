#include "proxy/ingress/dns_stub.hpp"

#include <sys/socket.h>

#include "base/bytes.hpp"
#include "deny/socket_address.hpp"
#include "proxy/ingress/dns_answers.hpp"
#include "proxy/request/session.hpp"

namespace postern {
namespace {

constexpr size_t kept_query_bytes = 512;  // The header, the question and the start of an OPT record always fit.
constexpr int queries_per_turn = 16;
constexpr std::chrono::seconds idle_timeout{10};

// False if none was waiting.
Awaitable<bool> answer_datagram(Engine& engine, Descriptor& socket, Caller caller) {
  std::string query(kept_query_bytes, '\0');
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* sender = reinterpret_cast<sockaddr*>(&storage);
  const ssize_t received = ::recvfrom(socket.native_handle(), query.data(), query.size(), 0, sender, &size);
  if (received < 0) co_return false;
  query.resize(static_cast<size_t>(received));
  caller.address = to_endpoint(sender).value().address;
  const std::string answer = co_await answer_query(engine, std::move(caller), std::move(query));
  if (!answer.empty() && socket.is_open())
    ::sendto(socket.native_handle(), answer.data(), answer.size(), 0, sender, size);
  co_return socket.is_open();
}

Awaitable<void> answer_datagrams(Engine& engine, std::shared_ptr<Descriptor> socket, Caller caller) {
  while (socket->is_open()) {
    bool may_have_more = co_await until_ready(*socket, Direction::read);
    try {
      for (int count = 0; may_have_more && count < queries_per_turn; ++count)
        may_have_more = co_await answer_datagram(engine, *socket, caller);
    } catch (const std::exception&) {
      engine.report(std::current_exception());  // The client asks again.
    }
  }
}

// Each message comes after its length (RFC 1035, section 4.2.2).
Awaitable<void> serve_connection(std::shared_ptr<Session> session) {
  Stream& client = session->client();
  for (Io io = Io::ok; io == Io::ok && !session->engine().is_draining();) {
    session->expire_in(idle_timeout, Reason::request_timeout);
    while (client.buffered().size() < 2 || client.buffered().size() < size_t{2} + read_16(client.buffered())) {
      io = co_await client.fill();
      if (io != Io::ok) co_return;
    }
    const size_t size = read_16(client.buffered());
    std::string query{client.buffered().substr(2, std::min(size, kept_query_bytes))};
    client.consume(2 + size);
    std::string answer = co_await answer_query(session->engine(), session->caller(), std::move(query));
    if (answer.empty()) co_return;
    answer.insert(0, bytes_of_16(answer.size()));
    io = co_await client.write(answer);
    co_await yield();
  }
}

class DnsIngress final : public Ingress {
  Awaitable<void> serve(std::shared_ptr<Session> session) const override {
    return serve_connection(std::move(session));
  }
  std::string refusal(Reason /*reason*/) const override { return {}; }
};

}  // namespace

DnsStub::DnsStub(Engine& engine, Fd socket, Caller caller)
    : socket_(std::make_shared<Descriptor>(make_descriptor(engine.executor(), std::move(socket)))) {
  start_coroutine(engine.executor(), answer_datagrams(engine, socket_, std::move(caller)));
}

DnsStub::~DnsStub() {
  boost::system::error_code is_closed_anyway;
  socket_->close(is_closed_anyway);
}

const Ingress& dns_ingress() {
  static const DnsIngress ingress;
  return ingress;
}

}  // namespace postern
