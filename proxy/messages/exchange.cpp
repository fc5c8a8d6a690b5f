#include "proxy/messages/exchange.hpp"

namespace postern {
namespace {

using Fault = Part::Fault;

// The coroutine that sends the rest of a request, and what it shares with the one that relays the response.
struct Upload {
  std::shared_ptr<MessageStream> client;
  std::shared_ptr<MessageStream> origin;
  PartFilter filter;
  Condition ended;
  bool is_running = true;
  bool is_unwanted = false;
  std::optional<Part> failure{};
};

// A failed write is not the end: an origin that stops reading may still have answered.
Awaitable<void> send_request(std::shared_ptr<Upload> upload, std::optional<Part> first) {
  bool goes_on = true;
  if (first) goes_on = co_await upload->origin->write(*first);
  for (goes_on &= !first || !first->is_last, first.reset(); goes_on;) {
    Part part = co_await upload->client->read();
    if (upload->is_unwanted) co_return;
    if (part.has_failed() || !upload->filter(Flow::up, part)) {
      upload->failure = Part::of(part.has_failed() ? part.fault : Fault::closed, part.problem);
      co_return upload->origin->interrupt();
    }
    goes_on = co_await upload->origin->write(part);
    goes_on &= !part.is_last;
  }
}

void start_upload(const Executor& executor, const std::shared_ptr<Upload>& upload, std::optional<Part> first) {
  start_coroutine(executor, send_request(upload, std::move(first)), [upload](const std::exception_ptr& failure) {
    if (failure) upload->origin->interrupt();
    upload->is_running = false;
    upload->client = upload->origin = nullptr;
    upload->ended.notify();
  });
}

Awaitable<void> join(Upload& upload, bool stops_it) {
  if (!upload.is_running) co_return;
  const std::shared_ptr<MessageStream> client = upload.client;
  if (stops_it) {
    upload.is_unwanted = true;
    client->interrupt();
    upload.origin->interrupt();
  }
  while (upload.is_running) co_await upload.ended.wait();
  if (stops_it) client->resume();
}

}  // namespace

Awaitable<ExchangeEnd> relay_exchange(std::shared_ptr<MessageStream> client, std::shared_ptr<MessageStream> origin,
                                      const Part& first, PartFilter filter) {
  const Executor executor = co_await asio::this_coro::executor;
  std::shared_ptr<Upload> upload;
  const auto start = [&](std::optional<Part> part) {
    upload = std::make_shared<Upload>(Upload{client, origin, filter, Condition{executor}});
    start_upload(executor, upload, std::move(part));
  };
  // An origin may answer a long request without reading it, so the two must go side by side.
  if (first.is_last && first.content.size() <= Stream::read_bytes) {
    co_await origin->write(first);
  } else {
    start(first);
  }

  ExchangeEnd end;
  for (bool is_done = false; !is_done;) {
    Part part = co_await origin->read();
    end.has_answered |= part.fault != Fault::closed && !is_declined(part.fault);
    if (part.has_failed() || !filter(Flow::down, part)) {
      end.fault = part.has_failed() ? part.fault : Fault::closed;
      end.problem = part.problem;
      break;
    }
    const bool is_switch = part.head && part.head->is_websocket;
    if (is_switch || (part.head && part.head->status >= 200)) end.status = part.head->status;
    const bool is_sent = co_await client->write(part);
    if (!is_sent) end = {Fault::closed, Side::client, {}, true, end.status};
    if (is_sent && is_switch) start(std::nullopt);
    is_done = !is_sent || part.is_last;
  }
  if (!upload) co_return end;
  // An origin that accepts a body of a known length before it has all of it still wants the rest.
  const bool wants_rest = end.fault == Fault::none && end.status / 100 == 2 && first.head->length;
  co_await join(*upload, !wants_rest);
  if (upload->failure && end.fault != Fault::none)
    end = {upload->failure->fault, Side::client, upload->failure->problem, true, end.status};
  co_return end;
}

}  // namespace postern
