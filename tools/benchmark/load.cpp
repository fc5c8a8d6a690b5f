// The benchmark's client: load tunnels|requests|bulk|idle|tls:AUTHORITY proxy|relay ADDRESS:PORT HOST CLIENTS
// MILLISECONDS
//
// It prints what it got done, and the 99th percentile and the longest of its waits in microseconds. Any wrong
// answer ends it with an error. It stops by itself.

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <boost/asio/use_awaitable.hpp>
#include <cerrno>
#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "deny/socket_address.hpp"
#include "net/http/reader.hpp"
#include "net/io/tls_layer.hpp"

namespace postern {
namespace {

struct Load {
  bool is_proxy;
  Endpoint server;
  std::string host;
  Deadline end;
  asio::io_context context{one_io_thread};
  uint64_t done = 0;
  std::vector<Clock::duration> waits{};
  std::vector<Socket> held{};
  std::list<Stream> secured{};

  std::string get(std::string_view path, bool is_absolute) const {
    return fmt::format("GET {}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: load\r\nAccept: */*\r\n\r\n",
                       is_absolute ? "http://" + host : "", path, host);
  }
};

Socket dial(Load& load) {
  const SocketAddress address{load.server};
  Fd socket{checked(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK, 0), "create a socket")};
  if (::connect(socket.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS) throw_errno("connect");
  return make_socket(load.context.get_executor(), std::move(socket));
}

// Returns the length of the body that follows.
Awaitable<uint64_t> ask(Stream& stream, std::string_view request) {
  co_await stream.write(request);
  const HeadRead read = co_await read_head(stream, MessageKind::response, 65536);
  if (read.head.status != 200) throw Error(fmt::format("the answer was {}, not 200", read.head.status));
  co_return parse_number<uint64_t>(read.head.find("content-length").value_or("")).value_or(0);
}

Awaitable<void> fetch_small(Stream& stream, std::string_view request) {
  const uint64_t length = co_await ask(stream, request);
  for (Io io = Io::ok; io == Io::ok && stream.buffered().size() < length;) io = co_await stream.fill();
  if (length != 512 || stream.buffered().size() != length) throw Error("the body was not 512 bytes");
  stream.consume(length);
}

Awaitable<void> open_tunnel(Load& load, Stream& stream, int port = 80) {
  stream.attach(dial(load));
  const std::string request = fmt::format("CONNECT {0}:{1} HTTP/1.1\r\nHost: {0}:{1}\r\n\r\n", load.host, port);
  if (load.is_proxy) co_await ask(stream, request);
}

Awaitable<void> tunnels(Load& load) {
  const std::string request = load.get("/small", false);
  for (Deadline began; (began = Clock::now()) < load.end; ++load.done) {
    Stream stream{load.context.get_executor()};
    co_await open_tunnel(load, stream);
    co_await fetch_small(stream, request);
    load.waits.push_back(Clock::now() - began);
  }
}

Awaitable<void> repeat(Load& load, Stream& stream, std::string request) {
  for (Deadline began; (began = Clock::now()) < load.end; ++load.done) {
    co_await fetch_small(stream, request);
    load.waits.push_back(Clock::now() - began);
  }
}

Awaitable<void> requests(Load& load) {
  Stream stream{load.context.get_executor()};
  stream.attach(dial(load));
  co_await repeat(load, stream, load.get("/small", load.is_proxy));
}

Awaitable<void> open_secured(Load& load, TlsContext trust) {
  Stream& stream = load.secured.emplace_back(load.context.get_executor());
  co_await open_tunnel(load, stream, 443);
  co_await connect_tls(stream, trust, load.host);
  const std::string request = load.get("/small", false);
  co_await fetch_small(stream, request);
}

// It prints a line once the handshakes are done.
void start_secured_requests(Load& load, const std::string& authority, size_t clients) {
  const Clock::duration time = load.end - Clock::now();
  const TlsContext trust = client_tls({read_file(authority, 65536)});
  for (; clients > 0; --clients) start_coroutine(load.context.get_executor(), open_secured(load, trust));
  load.context.run();
  load.context.restart();
  static_cast<void>(write_all(STDOUT_FILENO, "connected\n"));
  load.end = Clock::now() + time;
  for (Stream& stream : load.secured)
    start_coroutine(load.context.get_executor(), repeat(load, stream, load.get("/small", false)));
}

// The kernel discards the bytes, so that the client is not what limits the rate.
Awaitable<void> bulk(Load& load) {
  const std::string request = load.get("/large", false);
  Stream stream{load.context.get_executor()};
  co_await open_tunnel(load, stream);
  while (Clock::now() < load.end) {
    uint64_t left = co_await ask(stream, request);
    left -= stream.take_buffered().size();

    while (left > 0 && Clock::now() < load.end) {
      const ssize_t size =
          ::recv(stream.socket().native_handle(), nullptr, std::min<uint64_t>(left, 1 << 24), MSG_TRUNC);
      if (size == 0 || (size < 0 && errno != EAGAIN)) throw Error("the download broke off");
      if (size < 0) {
        co_await stream.socket().async_wait(Socket::wait_read, asio::use_awaitable_t<Executor>{});
        continue;
      }
      left -= static_cast<uint64_t>(size);
      load.done += static_cast<uint64_t>(size);
      co_await yield();
    }
  }
}

// Each has carried one request. They are held until standard input ends.
Awaitable<void> idle(Load& load, size_t count) {
  const std::string request = load.get("/small", false);
  for (; load.done < count && Clock::now() < load.end; ++load.done) {
    Stream stream{load.context.get_executor()};
    co_await open_tunnel(load, stream);
    co_await fetch_small(stream, request);
    load.held.push_back(stream.detach());
  }
}

void run(const std::vector<std::string>& words) {
  const std::string& kind = words.at(0);
  const size_t clients = parse_number<size_t>(words.at(4)).value();
  const std::chrono::milliseconds time{std::min(parse_number<int>(words.at(5)).value(), 600'000)};
  ::alarm(static_cast<unsigned>(time.count() / 1000) + 30);
  raise_descriptor_limit();
  Load load{words.at(1) == "proxy", parse_endpoint(words.at(2)).value(), words.at(3), Clock::now() + time};
  const auto client = kind == "bulk" ? bulk : kind == "tunnels" ? tunnels : requests;
  if (kind.starts_with("tls:")) start_secured_requests(load, kind.substr(4), clients);
  for (size_t left = kind == "idle" ? 1 : clients - load.secured.size(); left > 0; --left)
    start_coroutine(load.context.get_executor(), kind == "idle" ? idle(load, clients) : client(load));
  load.context.run();
  std::ranges::sort(load.waits);
  const auto wait_at = [&](size_t percent) {
    return load.waits.empty() ? 0 : load.waits[(load.waits.size() - 1) * percent / 100].count() / 1000;
  };
  static_cast<void>(write_all(STDOUT_FILENO, fmt::format("{} {} {}\n", load.done, wait_at(99), wait_at(100))));
  if (kind == "idle") read_up_to(STDIN_FILENO, 1);
}

}  // namespace
}  // namespace postern

int main(int count, char** arguments) {
  try {
    postern::run({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "load: {}\n", error.what());
    return 1;
  }
}
