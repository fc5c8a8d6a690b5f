#include "runner/preview/router.hpp"

#include "base/privilege.hpp"
#include "proxy/io/listen.hpp"
#include "runner/supervisor/job.hpp"
#include "tools/cli/shared_options.hpp"
#include "tools/commands.hpp"

namespace postern {

int router_command(const Arguments& arguments) {
  Endpoint listen = parse_listen_address("localhost:8081");
  std::string socket = default_supervisor_socket;
  Syntax syntax{"router --listen ADDRESS:PORT [OPTIONS]",
                "Passes visitors to a supervisor's services. Run it as the supervisor's user."};
  syntax.takes_config = true;
  syntax.add({parsed_option("listen", "ADDRESS:PORT", "Where visitors connect [127.0.0.1:8081]", listen,
                            parse_listen_address),
              supervisor_socket_option(socket)});
  parse_arguments(syntax, arguments);

  const Fd listener = listen_at(listen);
  raise_descriptor_limit();
  drop_capabilities();
  say("listening on " + local_endpoint(listener).text());
  route_previews(listener, dial_through_supervisor(socket));
}

}  // namespace postern
