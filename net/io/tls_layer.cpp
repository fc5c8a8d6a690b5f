#include "net/io/tls_layer.hpp"

#include <array>
#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/error.hpp"
#include "net/io/resume.hpp"

namespace postern {
namespace {

using boost::system::error_code;

constexpr auto with_error_code = asio::as_tuple(asio::use_awaitable_t<Executor>{});
constexpr size_t max_record_bytes = 16384;

// The socket, as Asio's TLS sees it. One of its operations may read several times, and an interruption between two
// of those has no wait to cancel.
class Transport {
 public:
  using executor_type = Executor;
  using lowest_layer_type = Socket::lowest_layer_type;

  explicit Transport(Stream& stream) : stream_(stream), unread_(stream.take_buffered()) {}

  Executor get_executor() { return stream_.executor(); }
  lowest_layer_type& lowest_layer() { return stream_.socket().lowest_layer(); }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    if (unread_.empty() && !stream_.is_interrupted())
      return stream_.socket().async_read_some(buffers, std::forward<Handler>(handler));
    const size_t size = asio::buffer_copy(buffers, asio::buffer(unread_));
    unread_ = unread_.substr(size);
    complete(std::forward<Handler>(handler), size);
  }

  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    if (stream_.is_interrupted()) return complete(std::forward<Handler>(handler), 0);
    stream_.socket().async_write_some(buffers, std::forward<Handler>(handler));
  }

 private:
  void complete(asio::any_completion_handler<void(error_code, size_t)> handler, size_t size) {
    const error_code error = stream_.is_interrupted() ? asio::error::operation_aborted : error_code{};
    asio::post(get_executor(),
               [handler = std::move(handler), error, size]() mutable { std::move(handler)(error, size); });
  }

  Stream& stream_;
  std::string unread_;
};

struct Moved {
  error_code error;
  size_t bytes = 0;
};

// A read or a write that resumes its coroutine directly.
template <typename Operation>
auto directly(Moved& moved, Operation operation) {
  return until_resumed([&moved, operation](auto resume) {
    operation([&moved, resume = std::move(resume)](const error_code& error, size_t bytes) mutable {
      moved = {error, bytes};
      std::move(resume)();
    });
  });
}

class TlsLayer final : public Layer {
 public:
  TlsLayer(Stream& stream, TlsSession session) : Layer(stream), stream_(stream), tls_(stream, session.release()) {
    // Asio would have OpenSSL allocate and free a buffer for every record.
    SSL_clear_mode(this->session(), SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(this->session(), 1);
  }

  std::string protocol() {
    const unsigned char* name = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(session(), &name, &size);
    return size == 0 ? "" : std::string(reinterpret_cast<const char*>(name), size);
  }

  SSL* session() { return tls_.native_handle(); }

  Awaitable<error_code> shake_hands(asio::ssl::stream_base::handshake_type role) {
    const auto outcome = co_await tls_.async_handshake(role, with_error_code);
    co_return std::get<0>(outcome);
  }

  Awaitable<Io> read(std::string& into) override {
    Moved moved;
    co_await directly(moved, [this](auto done) { tls_.async_read_some(asio::buffer(record_), std::move(done)); });
    const error_code error = moved.error;
    const bool may_just_close = (SSL_get_options(session()) & SSL_OP_IGNORE_UNEXPECTED_EOF) != 0;
    if (error == asio::error::eof || (may_just_close && error == asio::ssl::error::stream_truncated))
      co_return Io::ended;
    if (error) co_return Io::failed;
    into.append(record_.data(), moved.bytes);
    co_return Io::ok;
  }

  Awaitable<Io> write(std::string_view bytes) override {
    while (!bytes.empty() && !stream_.is_interrupted()) {
      Moved moved;
      co_await directly(moved,
                        [this, bytes](auto done) { tls_.async_write_some(asio::buffer(bytes), std::move(done)); });
      if (moved.error) break;
      bytes.remove_prefix(moved.bytes);
    }
    co_return bytes.empty() ? Io::ok : Io::failed;
  }

  // Sends close_notify. Asio would then wait for the peer's, unless it takes that to have come.
  Awaitable<void> end_sending() override {
    SSL_set_shutdown(session(), SSL_RECEIVED_SHUTDOWN);
    co_await tls_.async_shutdown(with_error_code);
  }

 private:
  Stream& stream_;
  asio::ssl::stream<Transport> tls_;
  std::array<char, max_record_bytes> record_{};
};

TlsLayer& add_tls(Stream& stream, TlsSession session) {
  auto layer = std::make_unique<TlsLayer>(stream, std::move(session));
  TlsLayer& added = *layer;
  stream.add_layer(std::move(layer));
  return added;
}

}  // namespace

Awaitable<bool> accept_tls(Stream& stream, TlsContext context) {
  // The buffers of TLS are large, so a client that says nothing gets none.
  const bool has_input = co_await stream.await_input();
  if (!has_input) co_return false;
  TlsSession session = make_tls_session(context);
  const TlsAccepted accepted = co_await accept_tls(stream, std::move(session));
  co_return accepted.is_secured;
}

Awaitable<TlsAccepted> accept_tls(Stream& stream, TlsSession session) {
  TlsLayer& tls = add_tls(stream, std::move(session));
  const error_code error = co_await tls.shake_hands(asio::ssl::stream_base::server);
  const char* name = SSL_get_servername(tls.session(), TLSEXT_NAMETYPE_host_name);
  co_return TlsAccepted{!error, name != nullptr ? name : "", tls.protocol()};
}

Awaitable<std::string> connect_tls(Stream& stream, TlsContext context, std::string server_name,
                                   std::string_view protocols) {
  TlsLayer& tls = add_tls(stream, make_tls_session(context));
  expect_server(tls.session(), server_name);
  const auto* offered = reinterpret_cast<const unsigned char*>(protocols.data());
  require_tls(SSL_set_alpn_protos(tls.session(), offered, static_cast<unsigned>(protocols.size())) == 0,
              "offer protocols");
  const error_code error = co_await tls.shake_hands(asio::ssl::stream_base::client);
  if (const int64_t verdict = SSL_get_verify_result(tls.session()); verdict != X509_V_OK)
    throw Error(std::string("the server's certificate is not trusted: ") + X509_verify_cert_error_string(verdict));
  if (error.category() == asio::error::get_ssl_category()) throw Error("cannot agree on TLS: " + error.message());
  if (error) throw SystemError("agree on TLS", stream.is_interrupted() ? ETIMEDOUT : ECONNRESET);
  co_return tls.protocol();
}

}  // namespace postern
