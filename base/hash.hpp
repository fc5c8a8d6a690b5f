#pragma once

#include <memory>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace postern {

// For bytes that come in pieces.
class Sha256 {
 public:
  Sha256();
  Sha256(const Sha256&) = delete;
  Sha256& operator=(const Sha256&) = delete;
  ~Sha256();

  void add(std::string_view bytes);
  std::string digest() const;  // Of all so far, as sha256() gives it.

 private:
  std::unique_ptr<SHA256state_st> context_;
};

// In lower-case hexadecimal, as sha256sum prints it.
std::string sha256(std::string_view bytes);

// HMAC-SHA-256, likewise.
std::string hmac_sha256(std::string_view key, std::string_view bytes);

// In constant time, in which not even the lengths show.
bool is_same_secret(std::string_view given, std::string_view expected);

// Only to compare a file with what dpkg has recorded.
std::string md5(std::string_view bytes);

// Of the rest of a file, whose `path` is for errors.
std::string sha256_of_opened_file(int fd, const std::string& path);

// A file is read again only once it has changed. Any thread may call this.
std::string sha256_of_file(const std::string& path);

// Of the names and contents of the files directly in a folder: the hash of what sha256sum prints for them, in the
// order of their names' bytes. Links are followed. Throws if a file cannot be read.
std::string sha256_of_folder(const std::string& path);

}  // namespace postern
