#include "service/api/session_routes.hpp"

#include "service/api/routes.hpp"
#include "service/preview/route.hpp"

namespace postern {
namespace {

namespace json = boost::json;

Awaitable<void> respond_with_session(const Call& call, const SessionReport& report) {
  const json::object session = checked_session(report.json, call.worker.supervisor.production_only);
  return call.respond(200, session, "Location: /v1/sessions/" + std::string(session.at("id").as_string()) + "\r\n");
}

Awaitable<void> ask_about_session(const Call& call, Order::Request request) {
  const auto report = co_await call.ask<SessionReport>(std::move(request));
  co_await respond_with_session(call, report);
}

}  // namespace

Awaitable<SessionReport> start_session(const Call& call, StartSession request) {
  SupervisorCall order{call.worker.supervisor, std::move(request)};
  order.watch(call.exchange.stream());
  SupervisorAnswer answer = co_await order.next();
  co_return expect<SessionReport>(std::move(answer.content));
}

Awaitable<void> post_session(const Call& call) {
  json::value body = co_await call.read_json();
  StartSession request = read_session_request(std::move(body));
  const SessionReport report = co_await start_session(call, std::move(request));
  co_await respond_with_session(call, report);
}

Awaitable<void> get_session(const Call& call) { return ask_about_session(call, GetSession{call.name}); }

Awaitable<void> patch_session(const Call& call) {
  const json::value body = co_await call.read_json();
  Order::Request request = read_session_change(call.name, body);
  co_await ask_about_session(call, std::move(request));
}

Awaitable<void> delete_session(const Call& call) { return ask_about_session(call, EndSession{call.name}); }

Awaitable<void> post_port(const Call& call) {
  const json::value body = co_await call.read_json();
  require_schema(body, "PortRequest");
  PublishPort publish{call.name, body.at("port").to_number<uint16_t>()};
  if (call.worker.router) publish.router = call.worker.router->confinement();
  Order::Request request = publish;
  const auto service = co_await call.ask<ReadyService>(std::move(request));
  Awaitable<void> responding = call.respond(
      200, json::object{{"port", publish.port}, {"url", service_url(call.worker.preview_url, service.name)}});
  co_await std::move(responding);
}

}  // namespace postern
