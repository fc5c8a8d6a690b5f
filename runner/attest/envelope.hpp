#pragma once

#include <optional>
#include <string>
#include <vector>

#include "allowlist/keys.hpp"

// The Dead Simple Signing Envelope (DSSE), version 1, around an in-toto statement. It is one line of JSON.

namespace postern {

std::string sign_envelope(std::string_view statement, const PrivateKey& key);

// One that no key can verify, to stand where a statement is yet to be written.
std::string unsigned_envelope();

struct Envelope {
  // Throws, naming `path`, if `text` is no envelope.
  static Envelope parse(std::string_view text, const std::string& path);

  bool is_signed_by(const std::vector<PublicKey>& keys) const;
  bool holds_statement() const;

  std::string payload_type;
  std::string payload;
  std::vector<std::string> signatures;
};

}  // namespace postern
