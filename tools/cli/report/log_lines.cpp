#include "tools/cli/report/log_lines.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr unsigned piece_bytes = 65536;

// zlib passes on as it is what is not compressed.
using GzipFile = std::unique_ptr<gzFile_s, FreeWith<::gzclose>>;

GzipFile open_log_file(const std::string& path) {
  Fd fd = path == "-" ? duplicate(STDIN_FILENO) : open_file(path, O_RDONLY);
  GzipFile file{::gzdopen(fd.get(), "r")};
  if (!file) throw_errno("read", path);
  fd.release();
  return file;
}

// Appends a whole piece, or what is left. False at the end.
bool read_piece(const GzipFile& file, std::string& into) {
  const size_t before = into.size();
  into.resize(before + piece_bytes);
  const int size = ::gzread(file.get(), into.data() + before, piece_bytes);
  into.resize(before + std::max(size, 0));
  return size > 0;
}

// Takes the whole characters from the start of `bytes`, and gives them as UTF-8.
std::string take_utf16(std::string& bytes, const std::string& mark, const std::string& path) {
  size_t whole = bytes.size() - bytes.size() % 2;
  const size_t high_byte = mark == "\xfe\xff" ? whole - 2 : whole - 1;
  const bool ends_in_half_a_pair = whole >= 2 && (bytes[high_byte] & 0xfc) == 0xd8;
  if (ends_in_half_a_pair) whole -= 2;
  std::string text = decode_text(mark + bytes.substr(0, whole), path);
  bytes.erase(0, whole);
  return text;
}

}  // namespace

void LineSplitter::feed(std::string_view bytes) {
  const auto ends_line = [](char c) { return c == '\n' || c == '\r' || c == '\0'; };
  for (;;) {
    const size_t size = std::ranges::find_if(bytes, ends_line) - bytes.begin();
    is_too_long_ |= line_.size() + size > LogLine::max_bytes;
    if (!is_too_long_) line_ += bytes.substr(0, size);
    if (size == bytes.size()) return;
    end_line();
    if (bytes[size] == '\n') ++number_;
    bytes.remove_prefix(size + 1);
  }
}

void LineSplitter::end_line() {
  const std::string_view text = is_too_long_ ? std::string_view{} : trim(line_);
  if (is_too_long_ || !text.empty()) take_({text, number_, is_too_long_});
  line_.clear();
  is_too_long_ = false;
}

bool read_log_lines(const std::string& path, const TakeLine& take) {
  const GzipFile file = open_log_file(path);
  LineSplitter lines{take};
  std::string bytes;
  bool has_more = read_piece(file, bytes);
  const std::string mark = bytes.substr(0, 2);
  const bool is_utf16 = mark == "\xff\xfe" || mark == "\xfe\xff";
  for (; has_more; has_more = read_piece(file, bytes)) {
    lines.feed(is_utf16 ? take_utf16(bytes, mark, path) : bytes);
    if (!is_utf16) bytes.clear();
  }
  int status = Z_OK;
  ::gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw_errno("read", path);
  lines.finish();
  return status == Z_OK;
}

}  // namespace postern
