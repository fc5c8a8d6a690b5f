#include "proxy/request/inspector.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <atomic>

namespace postern {
namespace {

constexpr size_t max_prepared_hosts = 8;
constexpr int max_round_trips = 3;

void shake_hands_in_memory(const TlsSession& client, const TlsSession& server) {
  BIO* clients_end = nullptr;
  BIO* servers_end = nullptr;
  require_tls(BIO_new_bio_pair(&clients_end, 0, &servers_end, 0) == 1, "start TLS");
  SSL_set_bio(client.get(), clients_end, clients_end);
  SSL_set_bio(server.get(), servers_end, servers_end);
  for (int i = 0; i < max_round_trips; ++i) {
    SSL_connect(client.get());
    SSL_accept(server.get());
  }
  ERR_clear_error();
}

}  // namespace

void Inspector::prepare() {
  TlsSession server;
  for (size_t i = 0; i < std::min(scope.names.size(), max_prepared_hosts); ++i) {
    if (const std::optional<Host> host = Host::parse(scope.names[i])) server = authority.make_session(*host, false);
  }
  // OpenSSL sets its algorithms up when they are first used.
  static std::atomic_flag has_been_used;
  if (!server || has_been_used.test_and_set()) return;
  avoid_slow_curves(server.get());
  shake_hands_in_memory(make_tls_session(make_tls_context(TlsRole::client)), server);
}

}  // namespace postern
