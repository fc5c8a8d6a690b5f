#include "proxy/control/proxy_process.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/failure_text.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using namespace control;

constexpr std::chrono::seconds answer_timeout{10};
constexpr std::chrono::minutes long_list_timeout{30};  // For the shared list and the ceiling.
constexpr size_t shared_rules_per_message = 4096;

// The rules from `next` on that fit in a message. It moves `next` past them.
SharedRules take_part(const Allowlist& list, size_t& next) {
  SharedRules part;
  while (next < list.size() && part.rules.size() < shared_rules_per_message)
    part.rules.push_back(list.written_rule(next++));
  return part;
}

}  // namespace

// Sends requests, and sorts what the proxy says on a thread that starts when it is first needed.
struct ProxyProcess::Inbox {
  using Content = decltype(ProxyAnswer::content);

  explicit Inbox(HelperProcess& process) : helper(process) {}

  void read_all() {
    std::string cause = "the proxy has stopped";
    try {
      while (std::optional<FromProxy> message = helper.channel().receive<FromProxy>(no_deadline)) {
        if (const auto* failed = std::get_if<Failed>(&*message)) throw Error(printable(failed->message, 1000));
        const std::lock_guard lock{mutex};
        if (auto* report = std::get_if<Confinement>(&*message)) confinement = std::move(*report);
        auto* answer = std::get_if<ProxyAnswer>(&*message);
        if (answer != nullptr && awaited.contains(answer->number))
          awaited[answer->number] = std::move(answer->content);
        changed.notify_all();
      }
    } catch (const std::exception& error) {
      cause = std::string("the proxy failed: ") + failure_text(error);
      helper.kill();  // Nobody hears it any more, so it must not serve on.
    }
    const std::lock_guard lock{mutex};
    cause_of_end = cause;
    changed.notify_all();
  }

  // False at the deadline. Throws if the proxy ends first.
  bool await(std::unique_lock<std::mutex>& lock, Clock::duration timeout, const std::function<bool()>& has_come) {
    if (!reader.joinable()) reader = std::thread{&Inbox::read_all, this};
    changed.wait_for(lock, timeout, [&] { return has_come() || cause_of_end; });
    if (!has_come() && cause_of_end) throw Error(*cause_of_end);
    return has_come();
  }

  Confinement await_start() {
    std::unique_lock lock{mutex};
    if (!await(lock, long_list_timeout, [&] { return confinement.has_value(); }))
      throw Error("the proxy does not start");
    return *confinement;
  }

  // Nothing if the answer is late.
  std::optional<Content> try_to_ask(decltype(ProxyRequest::content) content, Clock::duration timeout) {
    await_start();
    std::unique_lock lock{mutex};
    const uint64_t number = ++last_number;
    awaited[number];
    lock.unlock();
    try {
      const std::lock_guard turn{sending};
      static_cast<void>(helper.channel().send<ProxyRequest>(
          {number, std::move(content)}));  // If it has gone, it may have said why.
    } catch (const SystemError& error) {
      if (error.number() == ETIMEDOUT)
        helper.kill();  // It does not read, and half a message may be in the channel.
      throw;
    }
    lock.lock();
    await(lock, timeout, [&] { return awaited.at(number).has_value(); });
    return std::move(awaited.extract(number).mapped());
  }

  template <typename Wanted>
  Wanted ask(decltype(ProxyRequest::content) content) {
    std::optional<Content> answer = try_to_ask(std::move(content), answer_timeout);
    if (answer) return expect<Wanted>(std::move(*answer));
    helper.kill();  // A proxy that does not obey must not serve on.
    throw Error("the proxy does not answer");
  }

  // Rules may take long to read, which is no fault of the proxy's.
  template <typename Wanted = Done>
  Wanted ask_with_rules(decltype(ProxyRequest::content) content, Clock::duration timeout) {
    std::optional<Content> answer = try_to_ask(std::move(content), timeout);
    if (!answer) throw Error("the proxy took too long to read the rules");
    return expect<Wanted>(std::move(*answer));
  }

  HelperProcess& helper;
  std::mutex sending;
  std::mutex mutex;  // For what follows.
  std::condition_variable changed;
  uint64_t last_number = 0;
  std::map<uint64_t, std::optional<Content>> awaited;
  std::optional<Confinement> confinement;
  std::optional<std::string> cause_of_end;
  std::thread reader;
};

ProxyProcess::ProxyProcess(HelperProcess helper, const ProxySettings& settings, const Allowlist& shared,
                           const Fd& audit)
    : helper_(std::move(helper)),
      inbox_(std::make_unique<Inbox>(helper_)),
      shared_has_request_rules_(!shared.request_rules().empty()) {
  // If the proxy has gone, the first request tells why.
  const auto send = [&](const SetupMessage& message) {
    static_cast<void>(helper_.channel().send<SetupMessage>(message));
  };
  send(Configure{settings, audit ? duplicate(audit.get()) : Fd{}});
  for (size_t next = 0; next < shared.size();) send(take_part(shared, next));
  send(Serve{});
}

ProxyProcess::~ProxyProcess() {
  ::shutdown(helper_.channel().fd(), SHUT_RDWR);
  if (inbox_->reader.joinable()) inbox_->reader.join();
}

void ProxyProcess::shut_down() { ::shutdown(helper_.channel().fd(), SHUT_WR); }

Confinement ProxyProcess::confinement() { return inbox_->await_start(); }

void ProxyProcess::attach(const std::string& run, Attachment attachment) {
  AttachRun request{run,
                    std::move(attachment.listener),
                    std::move(attachment.rules),
                    attachment.is_learning,
                    std::move(attachment.transparent).value_or(TransparentSockets{}),
                    std::move(attachment.host_ports),
                    attachment.ask_timeout,
                    attachment.keeps_recent_requests,
                    std::move(attachment.inspection)};
  if (request.rules.empty() && !request.inspection) {
    inbox_->ask<Done>(std::move(request));
  } else {
    inbox_->ask_with_rules(std::move(request), 2 * attach_timeout);
  }
}

void ProxyProcess::change_rules(const std::string& run, std::vector<std::string> rules) {
  inbox_->ask_with_rules(ChangeRules{run, std::move(rules)}, attach_timeout);
}

void ProxyProcess::change_shared_rules(const Allowlist* shared) {
  size_t next = 0;
  for (bool is_last = false; !is_last;) {
    ChangeSharedRules request;
    if (shared != nullptr) request.part = take_part(*shared, next);
    is_last = request.is_last = shared == nullptr || next == shared->size();
    inbox_->ask_with_rules(std::move(request), attach_timeout);
  }
}

Activity ProxyProcess::observe(const std::string& run, uint64_t last_event) {
  return inbox_->ask<Activity>(Observe{run, last_event});
}

void ProxyProcess::hand_over(const std::string& run, Fd connection) {
  inbox_->ask<Done>(ServeConnection{run, std::move(connection)});
}

Traffic ProxyProcess::traffic(const std::string& run) { return inbox_->ask<Traffic>(GetTraffic{run}); }

Traffic ProxyProcess::detach(const std::string& run) { return inbox_->ask<Traffic>(DetachRun{run}); }

void ProxyProcess::set_ceiling(const Allowlist* ceiling) {
  ceiling_has_request_rules_ = ceiling != nullptr && !ceiling->request_rules().empty();
  if (ceiling == nullptr) {
    inbox_->ask<Done>(SetCeiling{});
  } else {
    inbox_->ask_with_rules(SetCeiling{ceiling->rules()}, long_list_timeout);
  }
}

void ProxyProcess::vet(const std::vector<std::string>& rules) {
  if (rules.empty()) {
    inbox_->ask<Done>(VetRules{});
  } else {
    inbox_->ask_with_rules(VetRules{rules}, attach_timeout);
  }
}

std::vector<Cidr> ProxyProcess::routes_for(std::vector<std::string> rules) {
  // Most lists have only names, and then the proxy is not asked. An IPv4 address has a digit before its first dot.
  std::erase_if(rules, [](const std::string& rule) {
    const std::string_view start = std::string_view{rule}.substr(0, rule.find('.'));
    return may_be_pattern(start) ||
           (start.find('@') == std::string_view::npos && (start.empty() || !is_digit(start.back())));
  });
  if (rules.empty()) return {};
  return inbox_->ask_with_rules<Routes>(FindRoutes{std::move(rules)}, attach_timeout).ranges;
}

InspectionScope ProxyProcess::inspection_scope(const std::vector<std::string>& rules) {
  if (!shared_has_request_rules_ && !ceiling_has_request_rules_ &&
      std::ranges::none_of(rules, may_be_about_requests))
    return {};
  return inbox_->ask_with_rules<InspectionScope>(FindScope{rules}, attach_timeout);
}

}  // namespace postern
