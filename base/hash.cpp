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
namespace {

class Digest {
 public:
  Digest() { SHA256_Init(&context_); }
  void add(std::string_view bytes) { SHA256_Update(&context_, bytes.data(), bytes.size()); }
  std::string finish() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256_Final(digest.data(), &context_);
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  SHA256_CTX context_{};
};

}  // namespace

std::string sha256(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.finish();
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

std::string sha256_of_file(const std::string& path) {
  static std::mutex turn;
  static std::map<std::string, std::pair<FileStamp, std::string>> known;
  const Fd file = open_file(path, O_RDONLY);
  const FileStamp stamp = stamp_of(file);
  if (const std::lock_guard lock{turn}; known[path].first == stamp) return known[path].second;

  Digest digest;
  for (std::string bytes; read_some(file.get(), bytes); bytes.clear()) digest.add(bytes);
  if (errno != 0) throw_errno("read", path);
  std::string hash = digest.finish();
  // A file that changed just now could change again within the same tick of its clock.
  const bool has_settled = stamp.changed + std::chrono::milliseconds{50} < std::chrono::system_clock::now();
  if (const std::lock_guard lock{turn}; has_settled) known[path] = {stamp, hash};
  return hash;
}

std::string sha256_of_folder(const std::string& path) {
  std::vector<std::string> names = list_folder(path);
  std::ranges::sort(names);
  Digest digest;
  for (const std::string& name : names) {
    const std::string file = fmt::format("{}/{}", path, name);
    if (const std::optional<FileStamp> stamp = stamp_of(file); stamp && !stamp->regular) continue;
    digest.add(fmt::format("{}  {}\n", sha256_of_file(file), name));
  }
  return digest.finish();
}

}  // namespace postern
