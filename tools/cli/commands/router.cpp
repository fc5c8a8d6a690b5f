#include <unistd.h>

#include <csignal>

#include "base/privilege.hpp"
#include "net/sockets/listen.hpp"
#include "service/preview/fixed_routes.hpp"
#include "service/protocol/socket.hpp"
#include "service/worker/supervisor_dialer.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {

int router_command(const Arguments& arguments) {
  Endpoint listen = parse_listen_address("localhost:8081");
  std::string socket;
  std::vector<FixedRoute> routes;
  Syntax syntax{"router --listen ADDRESS:PORT [OPTIONS]",
                "Passes visitors to a supervisor's services, as the supervisor's user, or to those of --route."};
  syntax.takes_config = true;
  syntax.add(
      {parsed_option("listen", "ADDRESS:PORT", "Where visitors connect [127.0.0.1:8081]", listen,
                     parse_listen_address),
       supervisor_socket_option(socket),
       parsed_list_option("route", "NAME=HOST:PORT", "A service of your own; *=*.DOMAIN:PORT finds them by DNS",
                          routes, parse_fixed_route)});
  parse_arguments(syntax, arguments);
  if (!socket.empty() && !routes.empty()) throw Error("give --socket or --route, not both");
  if (socket.empty()) socket = default_supervisor_socket;

  Fd listener = listen_at_own_port(listen);
  raise_descriptor_limit();
  std::optional<RouterProcess> router{listener};  // While it can still leave root.
  drop_capabilities();
  const Fd signals = catch_signals({SIGINT, SIGTERM});
  say("listening on " + local_endpoint(listener).text());
  asio::io_context context{one_io_thread};
  const SupervisorLink supervisor{context.get_executor(), socket};
  const Dialer dial = routes.empty() ? dial_through_supervisor(supervisor, router) : dial_fixed_routes(routes);
  start_coroutine(context.get_executor(),
                  keep_routing(router, std::move(listener), dial, [](const std::string& line) { say(line); }));
  const int signal = serve_until_signal(context, signals, router);
  reset_signals();
  static_cast<void>(::raise(signal));
  ::_exit(128 + signal);  // Process 1 of a container outlives that.
}

}  // namespace postern
