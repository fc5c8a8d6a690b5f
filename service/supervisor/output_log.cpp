#include "service/supervisor/output_log.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace postern {
namespace {

constexpr size_t joined_piece_bytes = 4096;
constexpr size_t piece_overhead_bytes = 64;

}  // namespace

size_t OutputLog::held_bytes() const {
  return pieces_.empty() ? 0 : end_ - pieces_.front().offset + pieces_.size() * piece_overhead_bytes;
}

void OutputLog::append(bool is_errors, std::string_view bytes) {
  if (bytes.empty()) return;
  const std::lock_guard lock{mutex_};
  if (pieces_.empty() || pieces_.back().content.is_errors != is_errors ||
      pieces_.back().content.bytes.size() + bytes.size() > joined_piece_bytes)
    pieces_.push_back({end_, {is_errors, {}}});
  pieces_.back().content.bytes += bytes;
  end_ += bytes.size();
  while (pieces_.size() > 1 && held_bytes() - pieces_.front().content.bytes.size() > most_bytes_)
    pieces_.pop_front();
  changed_.notify();
}

void OutputLog::close() {
  const std::lock_guard lock{mutex_};
  is_closed_ = true;
  changed_.notify();
}

void OutputLog::forget() {
  const std::lock_guard lock{mutex_};
  pieces_ = {};
}

size_t OutputLog::memory_bytes() {
  const std::lock_guard lock{mutex_};
  return held_bytes();
}

OutputBatch OutputLog::read(uint64_t from) {
  const std::lock_guard lock{mutex_};
  if (from > end_ && from != ReadOutput::from_now)
    throw Refusal(ErrorCode::bad_request, fmt::format("from: the output has only {} bytes", end_));
  OutputBatch batch{std::clamp(from, pieces_.empty() ? end_ : pieces_.front().offset, end_), end_, is_closed_};
  if (batch.offset == end_) {
    if (!is_closed_) batch.changed = changed_.subscribe();
    return batch;
  }
  for (auto piece = std::prev(std::ranges::upper_bound(pieces_, batch.offset, {}, &Piece::offset));
       piece != pieces_.end() && piece->offset < batch.offset + output_piece_bytes; ++piece) {
    batch.pieces.push_back({piece->content.is_errors,
                            piece->content.bytes.substr(std::max(batch.offset, piece->offset) - piece->offset)});
  }
  return batch;
}

}  // namespace postern
