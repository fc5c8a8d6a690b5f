#include "service/worker/worker.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/hash.hpp"
#include "base/privilege.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "net/http/server.hpp"
#include "net/log/log_writer.hpp"
#include "net/sockets/listen.hpp"
#include "service/api/api.hpp"
#include "service/api/routes.hpp"
#include "service/e2b/api.hpp"
#include "service/worker/supervisor_dialer.hpp"

namespace postern {
namespace {

// The supervisor refuses such a worker's runs in any case. This says so at once.
Awaitable<void> refuse_dev_supervisor(const SupervisorLink& link) {
  std::string health;
  try {
    Order::Request request = GetHealth{};
    SupervisorAnswer answer = co_await ask_supervisor(link, std::move(request), std::chrono::seconds{30});
    health = expect<HealthReport>(std::move(answer.content)).json;
  } catch (const Refusal&) {
    // It may come later.
  }
  if (health.find(R"("profile":"dev")") != std::string::npos)
    throw Error("the supervisor has the dev profile, which serves only on loopback");
}

using Serve = Awaitable<std::string> (*)(Exchange&, WorkerContext&, const std::string& token);

Awaitable<void> serve_and_log(Serve serve, Exchange& exchange, WorkerContext& worker,
                              const WorkerSettings& settings, MessageLog& log) {
  if (!settings.own_url.empty()) exchange.add_fields("Postern-Worker: " + settings.own_url + "\r\n");
  const std::string cut = co_await serve(exchange, worker, settings.token);
  const Head& request = exchange.request();
  if (request.target.starts_with("/health")) co_return;
  log.say(fmt::format("{} {} {} {}{}", exchange.client().text(), printable(request.method, 32),
                      printable(request.target.substr(0, request.target.find('?'))), exchange.status(),
                      cut.empty() ? "" : ", cut off by " + printable(cut)));
}

HttpServerSettings api_server(const WorkerSettings& settings, TlsContext tls, WorkerContext& worker,
                              MessageLog& log) {
  HttpServerSettings server;
  server.handle = [&](Exchange& exchange) { return serve_and_log(serve_api, exchange, worker, settings, log); };
  server.explain = [&log](int status, const std::string& problem, const Address& client) {
    if (status == 503) return error_reply({ErrorCode::overloaded, "the worker has too many connections"});
    log.say(fmt::format("{} - - {}", client.text(), status));
    return error_reply({status == 431 ? ErrorCode::head_too_large : ErrorCode::bad_request, problem});
  };
  server.tls = std::move(tls);
  // A quarter of the descriptors is left for the requests that are under way.
  server.max_connections = std::min(settings.max_connections, raise_descriptor_limit() / 4 * 3);
  return server;
}

HttpServerSettings e2b_server(const WorkerSettings& settings, TlsContext tls, WorkerContext& worker,
                              MessageLog& log) {
  HttpServerSettings server = api_server(settings, std::move(tls), worker, log);
  server.handle = [&](Exchange& exchange) { return serve_and_log(e2b::serve, exchange, worker, settings, log); };
  server.explain = [](int status, const std::string& problem, const Address& /*client*/) {
    return e2b::error_reply(status, problem);
  };
  return server;
}

// It takes no token, so it tells only counts.
Awaitable<void> serve_admin(Exchange& exchange, WorkerContext& worker) {
  const Call call{exchange, worker};
  const Head& request = exchange.request();
  if (request.method == "GET" && request.target.substr(0, request.target.find('?')) == "/metrics") {
    co_await get_metrics(call);
    co_return;
  }
  Reply unknown = error_reply({ErrorCode::not_found, "there is only GET /metrics"});
  co_await exchange.respond(std::move(unknown));
}

HttpServerSettings admin_server(WorkerContext& worker) {
  HttpServerSettings server;
  server.handle = [&](Exchange& exchange) { return serve_admin(exchange, worker); };
  server.max_connections = 16;
  return server;
}

Awaitable<void> until_signal(Descriptor signals) { co_await until_ready(signals, Direction::read); }

}  // namespace

void run_worker(const WorkerSettings& settings, WorkerListeners listeners) {
  const Endpoint endpoint = local_endpoint(listeners.api);
  const Endpoint e2b_endpoint = listeners.e2b ? local_endpoint(listeners.e2b) : endpoint;
  asio::io_context context{one_io_thread};
  const Executor executor = context.get_executor();
  Fd signals = catch_signals({SIGINT, SIGTERM});  // Before any thread starts.
  WorkerContext worker{{executor, settings.socket, sha256_of_file("/proc/self/exe"),
                        !endpoint.address.is_loopback() || !e2b_endpoint.address.is_loopback()},
                       settings.preview_url};
  if (listeners.previews) worker.router.emplace(listeners.previews);  // While it can still leave root.
  const TlsContext tls =
      settings.certificate_file.empty() ? nullptr : server_tls(settings.certificate_file, settings.key_file);
  drop_capabilities();
  checked(::prctl(PR_SET_DUMPABLE, 0), "shield the token from tracing");
  if (worker.supervisor.production_only) run_until_done(context, refuse_dev_supervisor(worker.supervisor));

  MessageLog log;
  if (worker.supervisor.production_only && !tls)
    log.say("warning: without --tls-cert, the token crosses the network in clear");
  const HttpServer server{executor, std::move(listeners.api), api_server(settings, tls, worker, log)};
  std::optional<HttpServer> for_e2b;
  if (listeners.e2b) {
    for_e2b.emplace(executor, std::move(listeners.e2b), e2b_server(settings, tls, worker, log));
    log.say("serving E2B's protocol on " + e2b_endpoint.text());
  }
  std::optional<HttpServer> admin;
  if (listeners.admin) {
    log.say("admin on " + local_endpoint(listeners.admin).text());
    admin.emplace(executor, std::move(listeners.admin), admin_server(worker));
  }
  log.say("listening on " + endpoint.text());
  if (listeners.previews) {
    start_coroutine(executor, keep_routing(worker.router, std::move(listeners.previews),
                                           dial_through_supervisor(worker.supervisor, worker.router),
                                           std::bind_front(&MessageLog::say, &log)));
  }
  run_until_done(context, until_signal(make_descriptor(executor, std::move(signals))));
  if (worker.router) worker.router->stop();
  worker.router.reset();  // This waits for its end, so that its port is free for the next worker.
  ::_exit(0);             // The supervisor sees each connection close, and cancels all but the detached runs.
}

}  // namespace postern
