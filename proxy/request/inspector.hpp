#pragma once

#include "proxy/credentials/helper_line.hpp"
#include "proxy/inspection/authority.hpp"
#include "proxy/inspection/origin_trust.hpp"

namespace postern {

// What decrypting a caller's connections takes. A run has its own, and a standalone proxy has one for all.
struct Inspector {
  Inspector(InspectionScope its_scope, const AuthorityKeys& keys, Certificates trusted)
      : scope(std::move(its_scope)), authority(keys), origin_trust(make_origin_trust(std::move(trusted))) {}

  // Spares a first request some of its work, such as making a certificate. Any thread may call it, or none.
  void prepare();

  InspectionScope scope;
  Authority authority;
  TlsContext origin_trust;
  std::optional<HelperLine> credentials;
};

}  // namespace postern
