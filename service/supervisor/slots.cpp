#include "service/supervisor/slots.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace postern {

bool Slots::has_slot_for(const std::string& owner) const {
  return running_.size() < most_running_ && (owner.empty() || running_.count(owner) < owners_share_);
}

Slots::Use Slots::use() {
  const std::lock_guard lock{mutex_};
  return {running_.size(), most_running_, waiting_.size(), most_waiting_};
}

void Slots::hand_out() {
  for (auto next = waiting_.begin(); next != waiting_.end() && running_.size() < most_running_;) {
    Ticket& ticket = **next;
    ticket.has_slot_ = has_slot_for(ticket.owner_);
    if (ticket.has_slot_) running_.insert(ticket.owner_);
    next = ticket.has_slot_ ? waiting_.erase(next) : std::next(next);
  }
  handed_out_.notify_all();
}

Slots::Ticket::Ticket(Slots& slots, std::string owner) : slots_(slots), owner_(std::move(owner)) {
  const std::lock_guard lock{slots_.mutex_};
  const auto own =
      static_cast<size_t>(owner_.empty() ? 0 : std::ranges::count(slots_.waiting_, owner_, &Ticket::owner_));
  if (!slots_.has_slot_for(owner_) && std::max(slots_.waiting_.size(), 2 * own) >= slots_.most_waiting_) {
    throw Refusal(ErrorCode::queue_full, fmt::format("{} runs are going on and {} are waiting; try again later",
                                                     slots_.running_.size(), slots_.waiting_.size()));
  }
  slots_.waiting_.push_back(this);
  slots_.hand_out();
}

Slots::Ticket::~Ticket() {
  const std::lock_guard lock{slots_.mutex_};
  slots_.waiting_.remove(this);
  if (has_slot_) slots_.running_.erase(slots_.running_.find(owner_));
  slots_.hand_out();
}

bool Slots::Ticket::wait_for_slot(Deadline deadline) {
  std::unique_lock lock{slots_.mutex_};
  return slots_.handed_out_.wait_until(lock, deadline, [&] { return has_slot_; });
}

}  // namespace postern
