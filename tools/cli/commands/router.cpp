#include <sys/socket.h>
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
namespace {

// The helper has the socket too, and outlives this process by a moment. The next router must find the port free.
void stop_listening_when_signalled(const Fd& listener) {
  if (::getpid() == 1) return end_on_signals();  // The whole container ends with it.
  static const int socket = listener.get();
  struct sigaction action {};
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  action.sa_handler = [](int signal) {
    ::shutdown(socket, SHUT_RD);
    static_cast<void>(::raise(signal));
  };
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction inherited {};
    ::sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace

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
  stop_listening_when_signalled(listener);
  say("listening on " + local_endpoint(listener).text());
  asio::io_context context{one_io_thread};
  const SupervisorLink supervisor{context.get_executor(), socket};
  const Dialer dial = routes.empty() ? dial_through_supervisor(supervisor, router) : dial_fixed_routes(routes);
  run_until_done(context,
                 keep_routing(router, std::move(listener), dial, [](const std::string& line) { say(line); }));
  return 0;
}

}  // namespace postern
