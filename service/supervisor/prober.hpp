#pragma once

#include <functional>
#include <vector>

#include "base/channel.hpp"
#include "base/process.hpp"
#include "service/gate/gate.hpp"

namespace postern {

// Tries the host's primitives on request, from a process that was set aside before the supervisor gave up
// the host's network and started threads.
class Prober {
 public:
  using Probes = std::function<std::vector<Primitive>()>;

  explicit Prober(const Probes& probes);
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;

  // fd() turns readable when the findings are there. Probes that are under way may have missed the change that
  // the caller asks about, so another round follows them.
  void start();
  int fd() const { return channel_.fd(); }
  std::vector<Primitive> take_findings();

 private:
  Channel channel_;
  Child process_;
  bool is_busy_ = false;
  bool is_wanted_again_ = false;
};

}  // namespace postern
