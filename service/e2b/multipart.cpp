#include "service/e2b/multipart.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace postern::e2b {
namespace {

// Browsers write these three as %XX, and leave every other "%" as it is.
std::string unescaped(std::string name) {
  for (const auto& [escape, byte] : {std::pair{"%22", "\""}, {"%0D", "\r"}, {"%0A", "\n"}})
    RE2::GlobalReplace(&name, escape, byte);
  return name;
}

}  // namespace

MultipartReader::MultipartReader(std::string_view content_type) {
  static const RE2 boundary{R"((?i);\s*boundary="?([^";]{1,70}))"};
  if (!RE2::PartialMatch(std::string(content_type), boundary, &delimiter_))
    throw Refusal(ErrorCode::bad_request, "Content-Type: names no boundary");
  delimiter_.insert(0, "\r\n--");
}

MultipartReader::Step MultipartReader::read_head() {
  if (unread_.starts_with("--")) return {Step::Kind::done};
  const size_t end = unread_.find("\r\n\r\n");
  if (std::min(end, unread_.size()) > max_head_bytes + 4)
    throw Refusal(ErrorCode::bad_request, "the head of a part is larger than 16 KiB");
  if (end == std::string::npos) return {};
  static const RE2 file_name{R"re((?i)\ncontent-disposition:[^\n]*?;\s*filename="([^"\n]*)")re", RE2::Latin1};
  std::string name;
  RE2::PartialMatch(unread_.substr(0, end), file_name, &name);
  unread_.erase(0, end + 4);
  state_ = State::content;
  return {Step::Kind::part_begins, unescaped(std::move(name))};
}

MultipartReader::Step MultipartReader::next() {
  if (state_ == State::head) return read_head();
  const size_t end = unread_.find(delimiter_);
  // The last bytes may be the start of a delimiter.
  const size_t size = end != std::string::npos ? end : unread_.size() - std::min(unread_.size(), delimiter_.size());
  std::string content = unread_.substr(0, size);
  unread_.erase(0, size);
  if (state_ == State::content && size > 0) return {Step::Kind::content, std::move(content)};
  if (end == std::string::npos) return {};
  unread_.erase(0, delimiter_.size());
  return std::exchange(state_, State::head) == State::content ? Step{Step::Kind::part_ends} : read_head();
}

}  // namespace postern::e2b
