#include "net/http/websocket.hpp"

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/bind_handler.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/text.hpp"

namespace postern {
namespace {

namespace beast = boost::beast;
using boost::system::error_code;

constexpr size_t max_message_bytes = size_t{16} << 20;
constexpr auto with_error_code = asio::as_tuple(asio::use_awaitable_t<Executor>{});

// Shows Beast what lies beneath the WebSocket as an AsyncStream.
class Transport {
 public:
  using executor_type = Executor;
  using Handler = asio::any_completion_handler<void(error_code, size_t)>;

  explicit Transport(Stream& stream) : stream_(stream) {}
  Executor get_executor() { return stream_.executor(); }

  // Until this is called, the stream itself is used, and all that is read is kept for handshake_bytes().
  void go_beneath(Layer& layer) {
    layer_ = &layer;
    handshake_bytes_.clear();
    unread_ += stream_.take_buffered();
  }
  const std::string& handshake_bytes() const { return handshake_bytes_; }

  template <typename Buffers, typename Token>
  void async_read_some(const Buffers& buffers, Token&& token) {
    start(&Transport::read, beast::buffers_front(buffers), Handler{std::forward<Token>(token)});
  }

  template <typename Buffers, typename Token>
  void async_write_some(const Buffers& buffers, Token&& token) {
    start(&Transport::write, beast::buffers_to_string(buffers), Handler{std::forward<Token>(token)});
  }

  // Beast calls these two once the closing handshake is over. The stream's owner closes the socket.
  template <typename Token>
  // NOLINTNEXTLINE(misc-no-recursion): the handler is posted, not called.
  friend void async_teardown(beast::role_type /*role*/, Transport& transport, Token&& token) {
    asio::post(transport.get_executor(), beast::bind_front_handler(std::forward<Token>(token), error_code{}));
  }
  friend void beast_close_socket(Transport& transport) { transport.stream_.interrupt(); }

 private:
  // `step` gives how many bytes it has moved, which is none only on failure.
  template <typename Argument>
  void start(Awaitable<size_t> (Transport::*step)(Argument), Argument argument, Handler handler) {
    asio::co_spawn(get_executor(), (this->*step)(std::move(argument)),
                   [handler = std::move(handler)](const std::exception_ptr& /*failure*/, size_t size) mutable {
                     std::move(handler)(size > 0 ? error_code{} : asio::error::connection_reset, size);
                   });
  }

  Awaitable<size_t> read(asio::mutable_buffer into) {
    if (unread_.empty() && layer_ != nullptr) {
      co_await layer_->read_below(unread_);
    } else if (unread_.empty()) {
      co_await stream_.fill();
      handshake_bytes_ += unread_ = stream_.take_buffered();
    }
    const size_t size = asio::buffer_copy(into, asio::buffer(unread_));
    unread_.erase(0, size);
    co_return size;
  }

  Awaitable<size_t> write(std::string bytes) {
    Awaitable<Io> writing = layer_ != nullptr ? layer_->write_below(bytes) : stream_.write(bytes);
    const Io io = co_await std::move(writing);
    co_return io == Io::ok ? bytes.size() : 0;
  }

  Stream& stream_;
  Layer* layer_ = nullptr;
  std::string unread_;
  std::string handshake_bytes_;
};

class WebSocketLayer final : public Layer {
 public:
  explicit WebSocketLayer(Stream& stream) : Layer(stream), socket_(stream) {
    socket_.binary(true);
    socket_.auto_fragment(false);
    socket_.read_message_max(max_message_bytes);
  }

  Transport& transport() { return socket_.next_layer(); }

  Awaitable<bool> shake_hands(std::string host, std::string target, std::string fields) {
    socket_.set_option(beast::websocket::stream_base::decorator([fields](beast::websocket::request_type& request) {
      for (std::string_view line : split(fields, "\r\n")) {
        const std::string_view name = take_until(line, ':');
        request.set(name, trim(line));
      }
    }));
    const auto outcome = co_await socket_.async_handshake(host, target, with_error_code);
    co_return !std::get<0>(outcome);
  }

  Awaitable<bool> accept(const Head& head, size_t max_bytes) {
    is_server_ = true;
    socket_.text(true);
    socket_.read_message_max(max_bytes);
    beast::websocket::request_type request{beast::http::verb::get, "/", 11};
    request.set(beast::http::field::host, "-");
    for (const char* name : {"connection", "upgrade", "sec-websocket-key", "sec-websocket-version"})
      request.set(name, head.find(name).value_or(""));
    const auto outcome = co_await socket_.async_accept(request, with_error_code);
    co_return !std::get<0>(outcome);
  }

  Awaitable<Io> read(std::string& into) override {
    beast::flat_buffer message;
    while (message.size() == 0) {
      const auto outcome = co_await socket_.async_read(message, with_error_code);
      const error_code error = std::get<0>(outcome);
      if (error) co_return error == beast::websocket::error::closed ? Io::ended : Io::failed;
    }
    into.append(static_cast<const char*>(message.data().data()), message.size());
    co_return Io::ok;
  }

  Awaitable<Io> write(std::string_view bytes) override {
    const auto outcome = co_await socket_.async_write(asio::buffer(bytes), with_error_code);
    co_return std::get<0>(outcome) ? Io::failed : Io::ok;
  }

  // A WebSocket cannot end one direction alone. A client still expects an answer, but a server has said all.
  Awaitable<void> end_sending() override {
    if (is_server_ && socket_.is_open())
      co_await socket_.async_close(beast::websocket::close_code::normal, with_error_code);
  }

 private:
  beast::websocket::stream<Transport, false> socket_;  // Without compression.
  bool is_server_ = false;
};

}  // namespace

Awaitable<bool> open_websocket(Stream& stream, std::string host, std::string target, std::string fields) {
  auto layer = std::make_unique<WebSocketLayer>(stream);
  const bool is_open = co_await layer->shake_hands(std::move(host), std::move(target), std::move(fields));
  if (is_open) {
    layer->transport().go_beneath(*layer);
    stream.add_layer(std::move(layer));
  } else {
    stream.put_back(layer->transport().handshake_bytes());
  }
  co_return is_open;
}

bool asks_for_websocket(const Head& request) {
  return request.asks_to_upgrade() && equal_ignoring_case(request.find("upgrade").value_or(""), "websocket") &&
         request.find("sec-websocket-version") == "13" &&
         request.find("sec-websocket-key").value_or("").size() == 24;
}

Awaitable<bool> accept_websocket(Stream& stream, const Head& request, size_t max_bytes) {
  auto layer = std::make_unique<WebSocketLayer>(stream);
  const bool is_open = co_await layer->accept(request, max_bytes);
  layer->transport().go_beneath(*layer);
  stream.add_layer(std::move(layer));
  co_return is_open;
}

}  // namespace postern
