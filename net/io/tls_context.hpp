#pragma once

#include <memory>
#include <string>
#include <string_view>

struct ssl_ctx_st;
struct ssl_st;

namespace postern {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// One connection's state.
struct FreeTlsSession {
  void operator()(ssl_st* session) const;
};
using TlsSession = std::unique_ptr<ssl_st, FreeTlsSession>;
TlsSession make_tls_session(const TlsContext& context);

// Lists of protocols, as ALPN writes them (RFC 7301).
inline constexpr std::string_view alpn_http1 = "\x08http/1.1";
inline constexpr std::string_view alpn_http1_and_http2 = "\x08http/1.1\x02h2";
inline constexpr std::string_view alpn_http2_and_http1 = "\x02h2\x08http/1.1";

// One that takes TLS 1.2 or later, and has neither a certificate nor anyone whom it trusts.
enum class TlsRole { client, server };
TlsContext make_tls_context(TlsRole role);

// Throws "cannot ACTION: <OpenSSL's reason>" unless `holds`.
void require_tls(bool holds, const std::string& action);

TlsContext server_tls(const std::string& certificate_file, const std::string& key_file);

// Whom a client trusts, and who it is. The first three are in PEM.
struct TlsIdentity {
  std::string authorities{};  // Empty for the system's.
  std::string certificate{};  // Empty for none.
  std::string key{};
  std::string server_name{};
};

// It verifies servers.
TlsContext client_tls(const TlsIdentity& identity);

// Makes a server pass over a key share on P-384 or P-521 if both sides also take P-256 or X25519. TLS 1.3 then
// costs a further round trip, which on a short link is much less than OpenSSL needs for those curves.
void avoid_slow_curves(ssl_st* session);

// Accepts only a certificate for this name or address.
void expect_server(ssl_st* session, const std::string& name);

}  // namespace postern
