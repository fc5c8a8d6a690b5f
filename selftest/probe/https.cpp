#include <fmt/format.h>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "net/http/reader.hpp"
#include "net/io/tls_layer.hpp"
#include "selftest/probe/commands.hpp"
#include "selftest/testnet/addresses.hpp"

namespace postern::probe {
namespace {

// Through the proxy in a sandbox, and straight to the decoy outside.
Awaitable<void> exchange_over_tls(std::string request, std::string server, std::string& answer) {
  const Deadline deadline = Clock::now() + std::chrono::seconds{20};
  const bool has_proxy = is_in_sandbox();
  const Endpoint peer =
      has_proxy ? parse_endpoint(variable("https_proxy").substr(7)).value() : testnet::at(testnet::origin, 443);
  const Executor executor = co_await asio::this_coro::executor;
  Fd socket = co_await async_connect_to(peer, deadline);
  Stream stream{executor, std::move(socket)};
  stream.set_deadline(deadline);
  HeadRead read;
  if (has_proxy) {
    const std::string connect = fmt::format("CONNECT {}:443 HTTP/1.1\r\n\r\n", server);
    co_await stream.write(connect);
    read = co_await read_head(stream, MessageKind::response_without_body, usual_head_limit);
  }
  if (!has_proxy || read.head.status == 200) {
    const TlsContext trust = client_tls({read_file("/etc/ssl/certs/ca-certificates.crt", size_t{4} << 20)});
    co_await connect_tls(stream, trust, server);
    co_await stream.write(request);
    read = co_await read_head(stream, MessageKind::response, usual_head_limit);
  }
  answer = verdict_in({read.head.bytes.data(), read.head.bytes.size()});
  if (const auto echo = read.head.find("echo")) answer += fmt::format(" {}", *echo);
}

// "https SERVER METHOD PATH [FIELD:VALUE]..."
std::string https(const Words& words) {
  std::string request = fmt::format("{} {} HTTP/1.1\r\n", words.at(1), words.at(2));
  bool has_host = false;
  for (size_t i = 3; i < words.size(); ++i) {
    request += words[i] + "\r\n";
    has_host |= words[i].starts_with("Host:");
  }
  if (!has_host) request += "Host: " + words[0] + "\r\n";
  std::string answer;
  asio::io_context context{one_io_thread};
  run_until_done(context, exchange_over_tls(request + "\r\n", words[0], answer));
  return answer;
}

}  // namespace

Commands https_commands() {
  return {{"https", https}, {"variable", [](const Words& words) { return variable(words.at(0).c_str()); }}};
}

}  // namespace postern::probe
