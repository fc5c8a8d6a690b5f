#include "runner/worker/connection.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "proxy/io/listen.hpp"

namespace postern {
namespace {

constexpr size_t piece_bytes = 65536;

void require(int result, const std::string& action) {
  if (result == 1) return;
  std::array<char, 256> text{};
  ERR_error_string_n(ERR_get_error(), text.data(), text.size());
  throw Error("cannot " + action + ": " + text.data());
}

TlsContext make_context(const SSL_METHOD* method) {
  TlsContext context{SSL_CTX_new(method), SSL_CTX_free};
  require(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) == 1 ? 1 : 0, "set up TLS");
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  return context;
}

}  // namespace

TlsContext server_tls(const std::string& certificate_file, const std::string& key_file) {
  TlsContext context = make_context(TLS_server_method());
  require(SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()),
          "use the certificate " + certificate_file);
  require(SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM),
          "use the key " + key_file);
  require(SSL_CTX_check_private_key(context.get()), "match the key to the certificate");
  return context;
}

TlsContext client_tls() {
  TlsContext context = make_context(TLS_client_method());
  require(SSL_CTX_set_default_verify_paths(context.get()), "load the system's certificates");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

Connection::Connection(Fd socket, const TlsContext& tls, const std::string& server_name)
    : socket_(std::move(socket)) {
  checked(::fcntl(fd(), F_SETFL, O_NONBLOCK), "make a socket non-blocking");
  // Keep-alive probes find a peer that vanished without a word within two minutes.
  for (const auto& [level, name, value] : {std::array<int, 3>{IPPROTO_TCP, TCP_NODELAY, 1},
                                           {SOL_SOCKET, SO_KEEPALIVE, 1},
                                           {IPPROTO_TCP, TCP_KEEPIDLE, 60},
                                           {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                                           {IPPROTO_TCP, TCP_KEEPCNT, 6}}) {
    ::setsockopt(fd(), level, name, &value, sizeof value);
  }
  if (!tls) return;
  tls_ = {SSL_new(tls.get()), SSL_free};
  require(tls_ ? SSL_set_fd(tls_.get(), fd()) : 0, "start TLS");
  if (server_name.empty()) {
    SSL_set_accept_state(tls_.get());
  } else {
    SSL_set_connect_state(tls_.get());
    SSL_set_tlsext_host_name(tls_.get(), server_name.c_str());
    require(SSL_set1_host(tls_.get(), server_name.c_str()), "name the server");
  }
}

// After a call that moved nothing: whether it is worth another try.
bool Connection::await_progress(int result, short events, Deadline deadline) const {
  if (!tls_) return result < 0 && errno == EAGAIN && wait_for(fd(), events, deadline);
  const int need = SSL_get_error(tls_.get(), result);
  ERR_clear_error();
  if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return false;
  return Clock::now() < deadline && wait_for(fd(), need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline);
}

bool Connection::read(std::string& into, Deadline deadline) {
  std::array<char, piece_bytes> piece;  // NOLINT(*-member-init): filled by the read.
  int size = 0;
  do {
    size = tls_ ? SSL_read(tls_.get(), piece.data(), piece.size())
                : static_cast<int>(::read(fd(), piece.data(), piece.size()));
  } while (size <= 0 && await_progress(size, POLLIN, deadline));
  into.append(piece.data(), static_cast<size_t>(std::max(size, 0)));
  return size > 0;
}

bool Connection::write(std::string_view bytes, std::chrono::seconds patience) {
  while (!bytes.empty()) {
    const size_t most = std::min(bytes.size(), piece_bytes);
    const int size = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(most))
                          : static_cast<int>(::send(fd(), bytes.data(), most, MSG_NOSIGNAL));
    if (size <= 0 && !await_progress(size, POLLOUT, Clock::now() + patience)) return false;
    bytes.remove_prefix(static_cast<size_t>(std::max(size, 0)));
  }
  return true;
}

void Connection::close_gently() {
  if (tls_) SSL_shutdown(tls_.get());
  ERR_clear_error();
  end_gently(fd());
}

}  // namespace postern
