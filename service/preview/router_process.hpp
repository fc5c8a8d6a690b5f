#pragma once

#include "base/helper.hpp"
#include "service/preview/dial.hpp"

namespace postern {

// A preview router, as its parent sees it. That helper parses what visitors and services send, so it holds no
// secret, and can connect to nothing: it asks its parent for each stream.
class RouterProcess {
 public:
  // Returns once the router has confined itself. Visitors wait until serve() is called.
  explicit RouterProcess(const Fd& listener);

  const Confinement& confinement() const { return confinement_; }
  int ended_fd() const { return helper_.ended_fd(); }

  // Answers the router's requests, until it ends or stop() is called.
  Awaitable<void> serve(Dialer dial);

  // Ends the router. Any thread may call this.
  void stop();

 private:
  HelperProcess helper_;
  Confinement confinement_;
};

// Serves the router, and starts another whenever it has ended, for as long as the io_context runs. `say` is called
// for that, and of any confinement that is missing.
Awaitable<void> keep_routing(std::optional<RouterProcess>& router, Fd listener, Dialer dial,
                             std::function<void(const std::string&)> say);

}  // namespace postern
