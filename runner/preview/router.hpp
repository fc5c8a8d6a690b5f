#pragma once

#include "runner/preview/visit.hpp"

namespace postern {

inline constexpr size_t max_visitors = 1024;

// The preview router: serves visitors on `listener`, each in a thread, for as long as the process lives.
[[noreturn]] void route_previews(const Fd& listener, const DialService& dial);

// Services as the supervisor at this socket hands them out.
DialService dial_through_supervisor(std::string socket);

}  // namespace postern
