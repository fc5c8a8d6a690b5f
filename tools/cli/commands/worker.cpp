#include "service/worker/worker.hpp"

#include <algorithm>

#include "base/process.hpp"
#include "base/units.hpp"
#include "net/sockets/listen.hpp"
#include "service/preview/route.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

std::string parse_own_url(const std::string& text) {
  std::string url{trim(text)};
  if (!split_url(url) || url != printable(url, 1000) || url.find(' ') != std::string::npos)
    throw Error(quote(text) + " is not a URL such as https://worker-0.example.com:8443");
  return url;
}

}  // namespace

int worker_command(const Arguments& arguments) {
  WorkerSettings settings;
  Endpoint listen = parse_listen_address("localhost:8080");
  std::optional<Endpoint> preview_listen;
  std::optional<Endpoint> e2b_listen;
  std::optional<Endpoint> admin;
  Syntax syntax{"worker --listen ADDRESS:PORT [OPTIONS]",
                "Serves the HTTP API in front of a supervisor. Its token is in SANDBOX_WORKER_TOKEN."};
  syntax.takes_config = true;
  syntax.add(
      {parsed_option("listen", "ADDRESS:PORT", "Where callers connect [127.0.0.1:8080]", listen,
                     parse_listen_address),
       parsed_option("e2b-listen", "ADDRESS:PORT", "Where E2B's clients connect, with the token as their API key",
                     e2b_listen, parse_listen_address),
       parsed_option("admin", "ADDRESS:PORT", "Serves the supervisor's /metrics, without a token", admin,
                     parse_listen_address),
       parsed_option("own-url", "URL", "Where callers reach this worker among several; each response names it",
                     settings.own_url, parse_own_url),
       supervisor_socket_option(settings.socket),
       text_option("tls-cert", "FILE", "A certificate chain in PEM, to serve HTTPS", settings.certificate_file,
                   Option::is_path),
       text_option("tls-key", "FILE", "Its private key [in the same file]", settings.key_file, Option::is_path),
       parsed_option("preview-listen", "ADDRESS:PORT",
                     "Where the built-in router takes visitors [a free port on loopback]", preview_listen,
                     parse_listen_address),
       parsed_option("preview-url", "URL", "A service's, with * for its name. Alone, it turns that router off",
                     settings.preview_url, parse_url_pattern),
       parsed_option("max-connections", "N", "Of all callers [16384]", settings.max_connections,
                     [](const std::string& text) { return parse_count(text, 30'000); })});
  parse_arguments(syntax, arguments);

  settings.token = trim(variable("SANDBOX_WORKER_TOKEN"));
  if (settings.token.empty())
    throw Error("SANDBOX_WORKER_TOKEN is not set; make a token with `openssl rand -hex 32`");
  if (std::ranges::any_of(settings.token, [](char c) { return c < ' ' || c > '~'; }))
    throw Error("SANDBOX_WORKER_TOKEN must be printable ASCII");
  if (settings.token.size() < 16) say("warning: SANDBOX_WORKER_TOKEN is short enough to guess");
  if (settings.certificate_file.empty() && !settings.key_file.empty()) throw Error("--tls-key needs --tls-cert");
  if (settings.key_file.empty()) settings.key_file = settings.certificate_file;
  Fd listener = listen_at_own_port(listen);
  if (!preview_listen && settings.preview_url.empty()) preview_listen = parse_listen_address("localhost:0");
  Fd preview_listener = preview_listen ? listen_at_own_port(*preview_listen) : Fd{};
  if (settings.preview_url.empty()) settings.preview_url = url_pattern_at(local_endpoint(preview_listener));
  run_worker(settings,
             {std::move(listener), std::move(preview_listener), e2b_listen ? listen_at_own_port(*e2b_listen) : Fd{},
              admin ? listen_at_own_port(*admin) : Fd{}});
}

}  // namespace postern
