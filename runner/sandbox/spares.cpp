#include "runner/sandbox/spares.hpp"

#include <algorithm>

namespace postern {

Spares::~Spares() {
  std::unique_lock lock{mutex_};
  is_closing_ = true;
  lock.unlock();
  changed_.notify_all();
  for (std::thread& builder : builders_) builder.join();
}

std::unique_ptr<PreparedSandbox> Spares::take_any(const SandboxSpec& shape) {
  std::unique_lock lock{mutex_};
  const auto spare = std::ranges::find_if(spares_, [&](const Spare& each) {
    return each.state != Spare::State::ordered && !each.is_promised && Clock::now() < each.expires &&
           each.shape == shape;
  });
  if (spare == spares_.end()) return nullptr;
  spare->is_promised = true;
  changed_.wait(lock, [&] { return spare->state == Spare::State::built; });
  std::unique_ptr<PreparedSandbox> sandbox = std::move(spare->sandbox);
  spares_.erase(spare);
  return sandbox;
}

void Spares::order(const SandboxSpec& shape) {
  const std::lock_guard lock{mutex_};
  if (spares_.size() >= settings_.most) return;
  // One for a named workspace is of use to few, so such ones get half the places.
  const auto is_named = [](const Spare& spare) { return !spare.shape.workspace.empty(); };
  if (!shape.workspace.empty() &&
      2 * static_cast<size_t>(std::ranges::count_if(spares_, is_named)) >= settings_.most)
    return;
  spares_.push_back({shape});
  changed_.notify_all();
  try {
    if (builders_.size() < std::min(spares_.size(), settings_.max_builders))
      builders_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    // Runs then build their own.
  }
}

size_t Spares::count() {
  const std::lock_guard lock{mutex_};
  return spares_.size();
}

void Spares::work() {
  for (std::unique_lock lock{mutex_}; !is_closing_;) {
    const auto next = std::ranges::find(spares_, Spare::State::ordered, &Spare::state);
    const auto oldest = std::ranges::min_element(
        spares_, {}, [](const Spare& spare) { return spare.is_promised ? no_deadline : spare.expires; });
    if (next != spares_.end()) {
      next->state = Spare::State::building;
      lock.unlock();
      std::unique_ptr<PreparedSandbox> sandbox;
      try {
        sandbox = prepare_(next->shape);
      } catch (const std::exception&) {
        // The run that would have had it builds its own, and hears why if that fails too.
      }
      lock.lock();
      next->sandbox = std::move(sandbox);
      next->state = Spare::State::built;
      next->expires = Clock::now() + settings_.lifetime;
      changed_.notify_all();
    } else if (oldest == spares_.end() || oldest->is_promised || oldest->expires == no_deadline) {
      changed_.wait(lock);
    } else if (const Deadline expires = oldest->expires; Clock::now() < expires) {
      changed_.wait_until(lock, expires);
    } else {
      std::unique_ptr<PreparedSandbox> stale = std::move(oldest->sandbox);
      spares_.erase(oldest);
      lock.unlock();
      stale.reset();
      lock.lock();
    }
  }
}

}  // namespace postern
