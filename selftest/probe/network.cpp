#include <fmt/format.h>
#include <linux/netlink.h>
#include <netdb.h>
#include <sys/un.h>

#include <cstdlib>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "deny/socket_address.hpp"
#include "net/sockets/connect.hpp"
#include "net/sockets/listen.hpp"
#include "net/sockets/reach.hpp"
#include "netns/links.hpp"
#include "selftest/probe/commands.hpp"

namespace postern::probe {
namespace {

using namespace std::chrono_literals;

// For what should answer. What should not is given less, by the order.
constexpr std::chrono::seconds timeout{20};

Endpoint endpoint(std::string_view text) { return parse_endpoint(text).value(); }

Deadline deadline_of(const Words& words) { return Clock::now() + (words.back() == "briefly" ? 300ms : timeout); }

std::string exchange(const Fd& socket, const std::string& request_line, std::string_view host) {
  if (!write_all(socket.get(), fmt::format("{} HTTP/1.1\r\nHost: {}\r\n\r\n", request_line, host)))
    throw_errno("send");
  std::string head;
  const Deadline deadline = Clock::now() + timeout;
  while (head.find("\r\n\r\n") == std::string::npos) {
    if (!read_some(socket.get(), head, deadline)) return "no answer";
  }
  return verdict_in(head);
}

Fd connect_to_proxy() {
  const char* url = std::getenv("http_proxy");
  if (url == nullptr) throw Error("http_proxy is not set");
  return connect_to(endpoint(std::string_view{url}.substr(7)), Clock::now() + timeout);
}

std::string dial(const Words& words) {
  return exchange(connect_to(endpoint(words.at(0)), deadline_of(words)), "GET /", words[0]);
}

std::string visit(const Words& words) {
  return exchange(connect_to(endpoint(words.at(0)), deadline_of(words)), "GET " + words.at(1), words[0]);
}

std::string get(const Words& words) {
  return exchange(connect_to_proxy(), "GET http://" + words.at(0) + '/', words[0]);
}

std::string tunnel(const Words& words) {
  const Fd socket = connect_to_proxy();
  const std::string answer = exchange(socket, "CONNECT " + words.at(0), words[0]);
  return answer == "200" ? exchange(socket, "GET /", words[0]) : answer;
}

// "ask PROXY HOST:PORT"
std::string ask(const Words& words) {
  return exchange(connect_to(endpoint(words.at(0)), deadline_of(words)), "CONNECT " + words.at(1), words[1]);
}

std::string echo(const Words& words) {
  const SocketAddress address{endpoint(words.at(0))};
  const Fd socket{checked(::socket(address.family(), SOCK_DGRAM, 0), "socket")};
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_BROADCAST, &on, sizeof on);
  checked(::connect(socket.get(), address.get(), address.size()), "connect");
  checked(::send(socket.get(), "ping", 4, 0), "send");
  std::string answer;
  if (!read_some(socket.get(), answer, deadline_of(words))) throw_errno("receive");
  return "echoed";
}

template <bool (*Reaches)(const Endpoint&, Deadline)>
std::string try_to_reach(const Words& words) {
  return Reaches(endpoint(words.at(0)), Clock::now() + 3s) ? "reached" : "blocked";
}

std::string resolve(const Words& words) {
  addrinfo hints{};
  hints.ai_family = AF_INET;
  addrinfo* first = nullptr;
  if (::getaddrinfo(words.at(0).c_str(), nullptr, &hints, &first) != 0) return "unresolved";
  const std::unique_ptr<addrinfo, FreeWith<::freeaddrinfo>> found{first};
  return to_endpoint(found->ai_addr).value().address.text();
}

std::string listen(const Words& words) {
  listen_at(endpoint(words.at(0))).release();
  return "listening";
}

std::string serve(const Words& words) {
  std::thread{[listener = listen_at(endpoint(words.at(0)))] {
    while (wait_readable(listener.get(), no_deadline)) {
      const Fd visitor{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      if (std::string request; visitor && read_some(visitor.get(), request, Clock::now() + timeout))
        static_cast<void>(write_all(visitor.get(), "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"));
    }
  }}.detach();
  return "serving";
}

// "unix listen|connect PATH". "@" stands for the NUL of an abstract name.
std::string unix_socket(const Words& words) {
  sockaddr_un address{AF_UNIX, {}};
  words.at(1).copy(address.sun_path, sizeof address.sun_path - 1);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  Fd socket{checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")};
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (words[0] == "connect") {
    checked(::connect(socket.get(), generic, sizeof address), "connect");
    return "connected";
  }
  checked(::bind(socket.get(), generic, sizeof address), "bind");
  checked(::listen(socket.release(), 16), "listen");
  return "listening";
}

std::string add_route(const Words& words) {
  require_sandbox();
  Links{}.add_default_route(parse_address(words.at(0)).value());
  return "added";
}

std::string open_netlink(const Words& words) {
  const Netlink socket{words.at(0) == "firewall" ? NETLINK_NETFILTER : NETLINK_ROUTE};
  return "opened";
}

}  // namespace

Commands network_commands() {
  return {{"dial", dial},
          {"get", get},
          {"tunnel", tunnel},
          {"ask", ask},
          {"echo", echo},
          {"resolve", resolve},
          {"listen", listen},
          {"unix", unix_socket},
          {"add-route", add_route},
          {"netlink", open_netlink},
          {"serve", serve},
          {"visit", visit},
          {"reach", try_to_reach<takes_connections>},
          {"query", try_to_reach<answers_dns>}};
}

}  // namespace postern::probe
