#include "service/api/live_run.hpp"
#include "service/api/routes.hpp"

namespace postern {

Awaitable<void> get_output(const Call& call) {
  const std::string follow = call.query.contains("follow") ? call.query.at("follow") : "false";
  if (follow != "true" && follow != "false") throw Refusal(ErrorCode::bad_request, "follow: must be true or false");
  const EventSink sink{std::bind_front(&Call::begin_stream, &call, "application/x-ndjson"),
                       std::bind_front(&Exchange::write_body, &call.exchange)};
  co_await send_output_events(call, follow == "true", sink);
  co_await call.exchange.end_response();
}

}  // namespace postern
