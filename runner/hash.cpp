#include "runner/hash.hpp"

#include <fmt/format.h>

// The EVP interface would load OpenSSL's providers, which takes longer than starting the sandbox.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <array>

#include "base/file.hpp"

namespace postern {

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &context);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_of_file(const std::string& path) { return sha256(read_file(path, size_t{1} << 30)); }

}  // namespace postern
