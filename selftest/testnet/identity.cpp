#include "selftest/testnet/identity.hpp"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace postern::testnet {
namespace {

void require_made(bool worked) {
  if (!worked) throw Error("OpenSSL cannot make the test network's certificate");
}

void add_extension(X509* certificate, int kind, const char* value) {
  const std::unique_ptr<X509_EXTENSION, FreeWith<X509_EXTENSION_free>> extension{
      X509V3_EXT_conf_nid(nullptr, nullptr, kind, value)};
  require_made(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

}  // namespace

Identity make_identity() {
  constexpr int day = 86400;
  const std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  const std::unique_ptr<X509, FreeWith<X509_free>> owned{X509_new()};
  X509* certificate = owned.get();
  require_made(key && owned);
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), day);
  X509_NAME* name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("Postern test network"), -1, -1, 0);
  X509_set_issuer_name(certificate, name);
  X509_set_pubkey(certificate, key.get());
  add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE");
  add_extension(
      certificate, NID_subject_alt_name,
      "DNS:example.com,DNS:*.example.com,DNS:example.org,DNS:*.example.org,DNS:example.test,DNS:*.example.test");
  require_made(X509_sign(certificate, key.get(), EVP_sha256()) > 0);

  const std::shared_ptr<SSL_CTX> server{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  require_made(server && SSL_CTX_use_certificate(server.get(), certificate) == 1 &&
               SSL_CTX_use_PrivateKey(server.get(), key.get()) == 1);
  const std::unique_ptr<BIO, FreeWith<BIO_free>> pem{BIO_new(BIO_s_mem())};
  require_made(pem && PEM_write_bio_X509(pem.get(), certificate) == 1);
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(pem.get(), &bytes));
  return {server, {bytes, size}};
}

}  // namespace postern::testnet
