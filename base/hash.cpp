#include "base/hash.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

// The EVP interface would load OpenSSL's providers, which takes longer than starting the sandbox.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/md5.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"

namespace postern {

Sha256::Sha256() : context_(std::make_unique<SHA256_CTX>()) { SHA256_Init(context_.get()); }

Sha256::~Sha256() = default;

void Sha256::add(std::string_view bytes) { SHA256_Update(context_.get(), bytes.data(), bytes.size()); }

std::string Sha256::digest() const {
  SHA256_CTX copy = *context_;
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &copy);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256(std::string_view bytes) {
  Sha256 digest;
  digest.add(bytes);
  return digest.digest();
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> mac{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), mac.data(), nullptr) == nullptr)
    throw Error("cannot compute an HMAC");
  return fmt::format("{:02x}", fmt::join(mac, ""));
}

bool is_same_secret(std::string_view given, std::string_view expected) {
  return CRYPTO_memcmp(sha256(given).data(), sha256(expected).data(), size_t{2} * SHA256_DIGEST_LENGTH) == 0;
}

std::string md5(std::string_view bytes) {
  std::array<unsigned char, MD5_DIGEST_LENGTH> digest{};
  MD5(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256_of_opened_file(int fd, const std::string& path) {
  Sha256 digest;
  for (std::string bytes; read_some(fd, bytes); bytes.clear()) digest.add(bytes);
  if (errno != 0) throw_errno("read", path);
  return digest.digest();
}

std::string sha256_of_file(const std::string& path) {
  static std::mutex turn;
  static std::map<std::string, std::pair<FileStamp, std::string>> known;
  const Fd file = open_file(path, O_RDONLY);
  const FileStamp stamp = stamp_of(file);
  if (const std::lock_guard lock{turn}; known[path].first == stamp) return known[path].second;

  std::string hash = sha256_of_opened_file(file.get(), path);
  // A file that changed just now could change again within the same tick of its clock.
  const bool has_settled = stamp.changed + std::chrono::milliseconds{50} < std::chrono::system_clock::now();
  if (const std::lock_guard lock{turn}; has_settled) known[path] = {stamp, hash};
  return hash;
}

std::string sha256_of_folder(const std::string& path) {
  std::vector<std::string> names = list_folder(path);
  std::ranges::sort(names);
  Sha256 digest;
  for (const std::string& name : names) {
    const std::string file = fmt::format("{}/{}", path, name);
    if (const std::optional<FileStamp> stamp = stamp_of(file); stamp && !stamp->regular) continue;
    digest.add(fmt::format("{}  {}\n", sha256_of_file(file), name));
  }
  return digest.digest();
}

}  // namespace postern
