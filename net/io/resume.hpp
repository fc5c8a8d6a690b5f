#pragma once

#include <boost/asio/deferred.hpp>

#include "net/io/async.hpp"

namespace postern {

// Awaiting this suspends the coroutine, and gives `start` a function that resumes it. It is for the waits that
// every request has. Awaiting one of Asio's operations itself would resume the coroutine by way of its executor,
// which is this very thread, at about twice the cost.
template <typename Start>
auto until_resumed(Start start) {
  return asio::async_initiate<const asio::deferred_t&, void()>(std::move(start), asio::deferred);
}

}  // namespace postern
