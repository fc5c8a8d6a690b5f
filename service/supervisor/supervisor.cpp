#include "service/supervisor/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "net/log/log_writer.hpp"
#include "proxy/server/reloader.hpp"
#include "service/protocol/socket.hpp"
#include "service/supervisor/dispatcher.hpp"
#include "service/supervisor/prober.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::minutes probe_interval{15};
constexpr std::chrono::seconds probe_retry_interval{30};
constexpr size_t spare_connections = 1024;  // Beside those of runs.

Fd lock_state(const std::string& folder) {
  Fd lock = open_file(folder + "/supervisor.lock", O_RDWR | O_CREAT, 0600);
  // A child of one that was killed has the lock too, until it has become a sandbox.
  const Deadline give_up = Clock::now() + 3s;
  while (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (Clock::now() > give_up) throw Error("another supervisor is using " + folder);
    std::this_thread::sleep_for(10ms);
  }
  return lock;
}

ListSources ceiling_sources(const SupervisorSettings& settings) {
  ListSources sources;
  (settings.ceiling_file.empty() ? sources.rules : sources.files)
      .push_back(settings.ceiling_file.empty() ? "*:*" : settings.ceiling_file);
  return sources;
}

class Supervisor {
 public:
  Supervisor(const SupervisorSettings& settings, const CgroupsAndQuotas& cgroups_and_quotas, Prober& prober)
      : settings_(settings),
        prober_(prober),
        state_lock_(lock_state(settings.host.resources.state_folder)),
        socket_(settings.socket),
        gate_(settings.host),
        context_(settings, cgroups_and_quotas, gate_),
        ceiling_(ceiling_sources(settings), settings.proxy,
                 [this](const std::string& message) { log_.say("ceiling: " + message); }),
        threads_(settings.max_runs + settings.max_transfers() + settings.max_sessions + settings.max_session_runs +
                 3 * settings.max_queued + spare_connections) {
    gate_.set_problem("sandboxes", context_.problem);
    apply_ceiling(ceiling_.state());
    ceiling_.start([this](const ListState& state) { apply_ceiling(state); });
  }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { ::eventfd_write(context_.stopping.get(), 1); }

  void serve(const Fd& signals) {
    log_.say("listening on " + settings_.socket + ", with the " + token(settings_.host.resources.profile) +
             " profile");
    const int proxy_ended = proxy() != nullptr ? proxy()->process().ended_fd() : -1;
    const auto sweep_interval = std::min<std::chrono::milliseconds>(settings_.result_time, 1min);
    for (Deadline next_probe = Clock::now(), next_sweep = next_probe;;) {
      if (Clock::now() >= next_probe) {
        prober_.start();
        next_probe = Clock::now() + probe_interval;
      }
      if (Clock::now() >= next_sweep) {
        threads_.start([this] {
          context_.records.forget_old();
          context_.sessions.forget_old();
        });
        next_sweep = Clock::now() + sweep_interval;
      }
      std::array<pollfd, 5> watched{{{socket_.fd(), POLLIN, 0},
                                     {prober_.fd(), POLLIN, 0},
                                     {proxy_ended, POLLIN, 0},
                                     {signals.get(), POLLIN, 0},
                                     {context_.helpers.ended_fd(), POLLIN, 0}}};
      ::poll(watched.data(), watched.size(), waiting_ ? 0 : poll_timeout(next_sweep));
      if (watched[0].revents != 0 || waiting_) accept();
      // An engine or a cluster may only have been busy.
      if (watched[1].revents != 0 && !take_findings() && !settings_.host.image.empty() &&
          settings_.host.resources.profile == Profile::production)
        next_probe = next_sweep = Clock::now() + probe_retry_interval;
      if (watched[2].revents != 0)
        throw Refusal(ErrorCode::proxy_only_unavailable, "the proxy has stopped, and so does the supervisor");
      if (watched[4].revents != 0)
        throw Refusal(ErrorCode::supervisor_failed,
                      "the process that starts helpers has stopped, and so does the supervisor");
      if (watched[3].revents == 0) continue;
      if (take_signal(signals) != SIGHUP) return;
      ceiling_.reload_now();
      next_probe = Clock::now();
    }
  }

 private:
  ProxyProcess* proxy() { return context_.backend ? context_.backend->proxy() : nullptr; }

  // While no thread can be provided, the order waits, and so do those behind it in the kernel's queue.
  void accept() {
    if (!waiting_) {
      if (std::optional<Channel> worker = socket_.accept())
        waiting_ = std::make_shared<Channel>(std::move(*worker));
    }
    if (waiting_ && threads_.start([this, worker = waiting_] { dispatch(context_, *worker); }))
      return waiting_.reset();
    std::this_thread::sleep_for(1ms);  // Descriptors or threads have run out.
  }

  // True if all work.
  bool take_findings() {
    const std::vector<Primitive> primitives = prober_.take_findings();
    gate_.set_primitives(primitives);
    threads_.start([this] {
      const std::vector<std::string> reasons = gate_.judge(std::nullopt).no_go_reasons();
      log_.say(reasons.empty() ? "GO" : "NO_GO: " + join(reasons, "; "));
    });
    return std::ranges::all_of(primitives, &Primitive::works);
  }

  void apply_ceiling(const ListState& state) {
    gate_.set_problem("ceiling", state.error);
    try {
      context_.notary.begin_ceiling_change(state.lists.shared.get());
      if (context_.backend) context_.backend->set_ceiling(state.lists.shared);
      context_.notary.confirm_ceiling_change();
    } catch (const Error& error) {
      log_.say(std::string("ceiling: ") + error.what());
      proxy()->process().kill();  // It must not go on under the old one.
    }
  }

  const SupervisorSettings& settings_;
  Prober& prober_;
  Fd state_lock_;
  SupervisorSocket socket_;
  Gate gate_;
  RunContext context_;  // All that follows starts threads.
  MessageLog log_;
  Reloader ceiling_;
  std::shared_ptr<Channel> waiting_;
  Threads threads_;
};

}  // namespace

void run_supervisor(const SupervisorSettings& settings, const CgroupsAndQuotas& cgroups_and_quotas,
                    const HostProbes& probes) {
  raise_descriptor_limit();
  ::umask(022);
  Prober prober{[&] { return probes(settings.host, cgroups_and_quotas); }};
  const Fd signals = catch_signals({SIGHUP, SIGINT, SIGTERM});
  Supervisor{settings, cgroups_and_quotas, prober}.serve(signals);
}

}  // namespace postern
