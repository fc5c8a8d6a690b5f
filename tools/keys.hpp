#pragma once

#include <string>
#include <vector>

#include "allowlist/keys.hpp"

// Key files, in PEM.

namespace postern {

std::vector<PublicKey> read_public_keys(const std::vector<std::string>& paths);
PrivateKey read_private_key(const std::string& path);

// Writes `path` and `path`.pub. Neither may exist.
void write_new_key_pair(const std::string& path);

}  // namespace postern
