#include "net/io/tls_context.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <cstring>
#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "deny/address.hpp"

namespace postern {
namespace {

using Bio = std::unique_ptr<BIO, FreeWith<BIO_free>>;
using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;

Bio reading(const std::string& text) { return Bio{BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))}; }

std::vector<Certificate> certificates_in(const std::string& pem, const std::string& what) {
  const Bio source = reading(pem);
  std::vector<Certificate> found;
  while (X509* next = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr)) found.emplace_back(next);
  require_tls(!found.empty(), "read " + what);
  ERR_clear_error();
  return found;
}

void present(SSL_CTX* context, const TlsIdentity& identity) {
  const std::vector<Certificate> chain = certificates_in(identity.certificate, "the client certificate");
  std::array<char, 1> no_password{};
  const std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>> key{
      PEM_read_bio_PrivateKey(reading(identity.key).get(), nullptr, nullptr, no_password.data())};
  require_tls(key && SSL_CTX_use_certificate(context, chain[0].get()) == 1 &&
                  SSL_CTX_use_PrivateKey(context, key.get()) == 1,
              "use the client key");
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
}

bool is_slow_curve(int64_t group) { return group == NID_secp384r1 || group == NID_secp521r1; }

bool shares_quick_curve(SSL* session) {
  for (int64_t i = SSL_get_shared_group(session, -1); i-- > 0;) {
    const int64_t group = SSL_get_shared_group(session, i);
    if (group == NID_X25519 || group == NID_X9_62_prime256v1) return true;
  }
  return false;
}

int permits_unless_slow(const SSL* session, const SSL_CTX* context, int use, int bits, int kind, void* subject,
                        void* extra) {
  if (use == SSL_SECOP_CURVE_CHECK && is_slow_curve(kind) && shares_quick_curve(const_cast<SSL*>(session)))
    return 0;
  return SSL_CTX_get_security_callback(SSL_get_SSL_CTX(session))(session, context, use, bits, kind, subject, extra);
}

}  // namespace

TlsContext make_tls_context(TlsRole role) {
  TlsContext context{SSL_CTX_new(role == TlsRole::client ? TLS_client_method() : TLS_server_method()),
                     SSL_CTX_free};
  require_tls(context && SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) == 1, "set up TLS");
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  return context;
}

void FreeTlsSession::operator()(SSL* session) const { SSL_free(session); }

TlsSession make_tls_session(const TlsContext& context) {
  TlsSession session{SSL_new(context.get())};
  require_tls(session != nullptr, "start TLS");
  return session;
}

void require_tls(bool holds, const std::string& action) {
  if (holds) return;
  const auto first = ERR_peek_error();
  const char* reason =
      ERR_SYSTEM_ERROR(first) ? std::strerror(ERR_GET_REASON(first)) : ERR_reason_error_string(first);
  ERR_clear_error();
  throw Error("cannot " + action + (reason != nullptr ? std::string(": ") + reason : ""));
}

TlsContext server_tls(const std::string& certificate_file, const std::string& key_file) {
  TlsContext context = make_tls_context(TlsRole::server);
  require_tls(SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) == 1,
              "use the certificate " + certificate_file);
  require_tls(SSL_CTX_use_PrivateKey_file(context.get(), key_file.c_str(), SSL_FILETYPE_PEM) == 1,
              "use the key " + key_file);
  require_tls(SSL_CTX_check_private_key(context.get()) == 1, "match the key to the certificate");
  return context;
}

TlsContext client_tls(const TlsIdentity& identity) {
  TlsContext context = make_tls_context(TlsRole::client);
  if (identity.authorities.empty()) {
    require_tls(SSL_CTX_set_default_verify_paths(context.get()) == 1, "load the system's certificates");
  } else {
    for (const Certificate& authority : certificates_in(identity.authorities, "the certificate authority"))
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
  }
  if (!identity.certificate.empty()) present(context.get(), identity);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

void avoid_slow_curves(SSL* session) { SSL_set_security_callback(session, permits_unless_slow); }

void expect_server(SSL* session, const std::string& name) {
  const char* text = name.c_str();
  require_tls(parse_address(name)
                  ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), text) == 1
                  : SSL_set1_host(session, text) == 1 && SSL_set_tlsext_host_name(session, text) == 1,
              "ask for the server's name");
}

}  // namespace postern
