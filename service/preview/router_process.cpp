#include "service/preview/router_process.hpp"

#include <sys/socket.h>

#include "net/io/async_channel.hpp"
#include "service/preview/route.hpp"
#include "service/preview/router_messages.hpp"

namespace postern {
namespace {

constexpr std::chrono::minutes start_timeout{1};
constexpr std::chrono::seconds restart_pause{1};
constexpr size_t max_router_message_bytes = 256;

struct RouterLink {
  AsyncChannel channel;
  Dialer dial;
  size_t unanswered = 0;
};

Awaitable<void> answer_request(std::shared_ptr<RouterLink> link, StreamRequest request) {
  StreamAnswer answer{request.number, Fd{}};
  try {
    if (!is_service_name(request.service_name)) throw Refusal(ErrorCode::not_found, "there is no such service");
    answer.stream = co_await link->dial(request.service_name);
  } catch (const Refusal& refusal) {
    answer.stream = Failed::of(refusal);
  } catch (const std::exception&) {
    answer.stream = Failed{"the service cannot be reached", ErrorCode::service_unreachable};
  }
  co_await link->channel.send<StreamAnswer>(answer);
}

}  // namespace

RouterProcess::RouterProcess(const Fd& listener) : helper_(HelperProcess::start(HelperKind::router)) {
  static_cast<void>(
      helper_.channel().send<Listen>({duplicate(listener.get())}));  // If it has gone, it may have said why.
  std::optional<RouterStart> start = helper_.channel().receive<RouterStart>(Clock::now() + start_timeout);
  if (!start) throw Error("the router has stopped");
  confinement_ = expect<Confinement>(std::move(*start));
}

void RouterProcess::stop() {
  ::shutdown(helper_.channel().fd(), SHUT_RDWR);
  helper_.kill();
}

Awaitable<void> RouterProcess::serve(Dialer dial) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto link = std::make_shared<RouterLink>(RouterLink{
      {executor, Channel{duplicate(helper_.channel().fd())}, max_router_message_bytes}, std::move(dial)});
  // A visitor whose answer cannot be sent would wait for ever, so the router is then ended.
  const OnEnd note_answered = [link](const std::exception_ptr& failure) {
    --link->unanswered;
    if (failure) link->channel.close();
  };
  try {
    while (link->unanswered <= 2 * max_visitors) {
      std::optional<StreamRequest> request = co_await link->channel.receive<StreamRequest>();
      if (!request) break;
      ++link->unanswered;
      start_coroutine(executor, answer_request(link, std::move(*request)), note_answered);
    }
  } catch (const Error&) {
    // It has broken the protocol.
  }
  stop();
}

Awaitable<void> keep_routing(std::optional<RouterProcess>& router, Fd listener, Dialer dial,
                             std::function<void(const std::string&)> say) {
  for (;;) {
    try {
      if (!router) router.emplace(listener);
      if (const std::string failure = router->confinement().failure(); !failure.empty())
        say("warning: the router has " + failure);
      co_await router->serve(dial);
      say("the router has stopped, and is started again");
    } catch (const Error& error) {
      say(std::string("cannot start the router: ") + error.what());
    }
    co_await sleep_until(Clock::now() + restart_pause);
    router.reset();
  }
}

}  // namespace postern
