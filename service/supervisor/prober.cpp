#include "service/supervisor/prober.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"

namespace postern {

namespace {

struct StartProbes {};

}  // namespace

Prober::Prober(const Probes& probes) {
  std::pair<Channel, Channel> ends = Channel::make_pair();
  process_ = Child::fork([&] {
    ends.first.close();
    ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (ends.second.receive<StartProbes>(no_deadline) && ends.second.send<std::vector<Primitive>>(probes())) {
    }
    return 0;
  });
  channel_ = std::move(ends.first);
}

void Prober::start() {
  is_wanted_again_ = std::exchange(is_busy_, true);
  if (!is_wanted_again_) static_cast<void>(channel_.send<StartProbes>({}));
}

std::vector<Primitive> Prober::take_findings() {
  const auto report = channel_.receive<std::vector<Primitive>>(Clock::now() + std::chrono::seconds{10});
  if (!report) throw Error("the process that probes the host has stopped");
  is_busy_ = false;
  if (is_wanted_again_) start();
  return *report;
}

}  // namespace postern
