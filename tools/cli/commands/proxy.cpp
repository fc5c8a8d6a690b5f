#include "base/process.hpp"
#include "base/units.hpp"
#include "proxy/server/standalone.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/keys.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {

int proxy_command(const Arguments& arguments) {
  StandaloneSettings settings;
  ProxySettings& proxy = settings.proxy;
  ListSources& sources = settings.sources;
  std::vector<std::string> key_files;

  Syntax syntax{"proxy --listen ADDRESS:PORT --allowlist FILE [OPTIONS]",
                "Runs the proxy alone, until SIGTERM. SIGHUP reloads the lists and reopens the log."};
  syntax.takes_config = true;
  syntax.add({parsed_list_option("listen", "ADDRESS:PORT", "Where clients connect [127.0.0.1:3128]",
                                 settings.listen, parse_listen_address)});
  syntax.add(list_options(sources, proxy.lists));
  syntax.add(tier_options(proxy));
  syntax.add({
      switch_option("keep-last-good", "Keeps the old list, not none, while the new one is broken",
                    sources.keep_last_good),
      text_option("grants", "DIR", "Lists for single clients, as ADDRESS.txt", sources.grants_folder,
                  Option::is_path),
      list_option("grant-key", "FILE", "A public key whose signed grants are accepted", key_files, Option::is_path),
      switch_option("require-grant", "Answers a client without a grant with 407", proxy.require_grant),
      parsed_list_option("allow-client", "CIDR", "Who may use the proxy [everyone]", proxy.clients, parse_cidr),
      parsed_option("admin", "ADDRESS:PORT", "Serves /healthz, /readyz and /metrics", settings.admin,
                    parse_listen_address),
      text_option("audit", "FILE", "The audit log [- for standard output]", settings.audit_path, Option::is_path),
      text_option("user", "NAME", "Whom to become once the ports are bound", settings.user),
      text_option("inspect-cert", "FILE", "An authority that clients trust, for rules about requests",
                  settings.inspect_certificate, Option::is_path),
      text_option("inspect-key", "FILE", "Its private key", settings.inspect_key, Option::is_path),
      parsed_option("drain-timeout", "TIME", "For open connections after SIGTERM [25s]", proxy.limits.drain_time,
                    parse_duration),
  });
  syntax.add(transparent_options(proxy.is_transparent, proxy.synthetic_range));
  syntax.add(relay_options(proxy));
  parse_arguments(syntax, arguments);

  validate(proxy);
  const bool has_grants = !key_files.empty() || !sources.grants_folder.empty();
  if (sources.files.empty() && sources.rules.empty() && !has_grants)
    throw Error("nothing would be allowed; give --allowlist FILE");
  if (proxy.require_grant && !has_grants) throw Error("--require-grant needs --grant-key or --grants");
  if (settings.inspect_certificate.empty() != settings.inspect_key.empty())
    throw Error("--inspect-cert and --inspect-key go together");
  proxy.grant_keys = read_public_keys(key_files);
  if (settings.listen.empty()) settings.listen.push_back(parse_listen_address("localhost:3128"));
  run_standalone_proxy(std::move(settings));
  return 0;
}

}  // namespace postern
