#include "tools/cli/options/shared_options.hpp"

#include <fmt/format.h>

#include <charconv>
#include "allowlist/policy.hpp"
#include "allowlist/presets.hpp"
#include "base/file.hpp"
#include "base/units.hpp"
#include "netns/plan.hpp"

namespace postern {
namespace {

Endpoint parse_dns_server(const std::string& text) {
  if (const auto address = parse_address(trim(text))) return {*address, 53};
  if (const auto endpoint = parse_endpoint(trim(text))) return *endpoint;
  throw Error(quote(text) + " is not an address, such as 192.0.2.53 or 192.0.2.53:5353");
}

size_t parse_head_size(const std::string& text) {
  const uint64_t bytes = parse_size(text);
  if (bytes < 1024 || bytes > (16U << 20)) throw Error(quote(text) + " is not from 1K to 16M");
  return bytes;
}

size_t parse_connections(const std::string& text) { return parse_count(text, 100'000'000); }

double parse_cpus(const std::string& text) {
  double cpus = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), cpus, std::chars_format::fixed);
  const bool in_range = cpus >= 0.01 && cpus <= Limits::max_cpus;
  if (read.ptr != text.data() + text.size() || !in_range)
    throw Error(quote(text) + " is not a number of processors from 0.01 to 4096");
  return cpus;
}

uint64_t parse_pids(const std::string& text) { return parse_count(text, 4'000'000); }

// A configuration file may also say true or false.
bool parse_on_or_off(const std::string& text) {
  const std::string word = lower(trim(text));
  if (word != "on" && word != "off" && word != "true" && word != "false")
    throw Error(quote(text) + " is not one of on, off");
  return word == "on" || word == "true";
}

Cidr parse_synthetic_range(const std::string& text) {
  const Cidr range = parse_cidr(trim(text));
  if (!range.first().is_v4() || range.bits() < 8 || range.bits() > 30)
    throw Error(quote(text) + " is not an IPv4 range from /8 to /30");
  for (const Cidr& taken : {range_of_links(), parse_cidr("0.0.0.0/8"), parse_cidr("127.0.0.0/8"),
                            parse_cidr("169.254.0.0/16"), parse_cidr("224.0.0.0/4")}) {
    if (taken.contains(range) || range.contains(taken))
      throw Error(quote(text) + " overlaps " + taken.text() + ", which has another use in a sandbox");
  }
  return range;
}

std::string parse_sha256(const std::string& text) {
  std::string hash = lower(trim(text));
  if (hash.size() != 64 || hash.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw Error(quote(text) + " is not the 64 hexadecimal digits that sha256sum prints");
  }
  return hash;
}

// Whoever writes a rule about requests expects it to limit the host.
void warn_of_shadowed_rules(const Allowlist& list, const ListSettings& settings) {
  size_t warnings = 0;
  for (const RequestRule* each : list.request_rules()) {
    const Rule rule = parse_rule(each->text);
    const std::optional<Host> host = rule.kind == Rule::Kind::exact ? Host::parse(rule.name) : std::nullopt;
    if (!host || rule.exception || is_optional_rule(each->text)) continue;
    const Ports ports = rule.ports.value_or(settings.default_ports);
    const Verdict whole = list.match({*host, ports.contains(443) ? uint16_t{443} : ports.first(1).at(0)});
    if (whole.allowed() && !whole.is_partial && ++warnings <= ListReader::max_warnings)
      remark(fmt::format("warning: {}: {} limits nothing, since {} at {} allows the whole host", each->location,
                         quote(each->text), quote(whole.rule), whole.location));
  }
}

}  // namespace

Options list_options(ListSources& sources, ListSettings& settings) {
  settings.presets_folder = default_presets_folder();
  const auto add_rule = [&sources](const std::string& rule) {
    if (const auto file = stamp_of(rule); file && file->regular)
      remark("warning: --allow takes " + quote(rule) + " for a host; --allowlist reads the file of that name");
    sources.rules.push_back(rule);
  };
  return {{"allow", "RULE", "A rule: example.com, .example.com:22, @github, 'GET example.com/docs/**'", add_rule,
           Option::repeats},
          list_option("allowlist", "FILE", "A file of rules, one a line", sources.files, Option::is_path),
          text_option("presets", "DIR", "Your own presets, as NAME.txt [~/.config/postern/presets]",
                      settings.presets_folder, Option::is_path)};
}

Options tier_options(ProxySettings& settings) {
  Tiers& tiers = settings.tiers;
  return {{"allow-private", "WHAT", "Lifts the private tier for a range, a name or \"all\"",
           [&tiers](const std::string& what) { add_private_access(tiers, what); }, Option::repeats},
          parsed_list_option("add-private", "CIDR", "Adds a range to the private tier", tiers.added_private,
                             parse_cidr),
          parsed_list_option("add-floor", "CIDR", "Adds a range to the SSRF floor, which nothing lifts",
                             tiers.added_floor, parse_cidr),
          parsed_option("default-ports", "PORTS", "The ports of a rule that names none [80,443]",
                        settings.lists.default_ports, Ports::parse),
          parsed_list_option("dns", "ADDRESS", "A DNS server [those of /etc/resolv.conf]", settings.dns_servers,
                             parse_dns_server)};
}

Options relay_options(ProxySettings& settings) {
  ProxyLimits& limits = settings.limits;
  return {
      parsed_option("parent", "URL", "An HTTP proxy that all connections go through", settings.parent,
                    parse_parent),
      switch_option("parent-resolves", "Leaves names to the parent, so the tiers see only addresses",
                    settings.parent_resolves_unvetted),
      choice_option("audit-format", "The format of the audit log [json]", settings.audit_format,
                    {{"json", AuditFormat::json}, {"squid", AuditFormat::squid}}),
      switch_option("audit-paths", "Records the path of each inspected request, without its query",
                    settings.audits_paths),
      list_option("ca", "FILE", "A further certificate authority, trusted for inspected hosts and in sandboxes",
                  settings.authority_files, Option::is_path),
      parsed_option("upload-budget", "SIZE", "The most that one run may send", limits.upload_budget, parse_size),
      parsed_option("download-budget", "SIZE", "The most that one run may receive", limits.download_budget,
                    parse_size),
      parsed_option("max-head", "SIZE", "The largest request or response head [64K]", limits.head_bytes,
                    parse_head_size),
      parsed_option("head-timeout", "TIME", "To send a request head or a TLS hello [30s]", limits.head_time,
                    parse_duration),
      parsed_option("connect-timeout", "TIME", "To resolve a name, and again to connect [15s]", limits.connect_time,
                    parse_duration),
      parsed_option("idle-timeout", "TIME", "For a request or tunnel in which nothing moves [30m]",
                    limits.idle_time, parse_duration),
      parsed_option("keep-alive-timeout", "TIME", "Between a client's requests [2m]", limits.keep_alive_time,
                    parse_duration),
      parsed_option("threads", "N", "The most that relay [one for each processor that it may use]",
                    settings.threads, [](const std::string& text) { return parse_count(text, 1024); }),
      parsed_option("max-connections", "N", "Of all clients [as the descriptor limit allows]", limits.connections,
                    parse_connections),
      parsed_option("max-client-connections", "N", "Of one client address [65536]", limits.client_connections,
                    parse_connections)};
}

Options transparent_options(bool& is_transparent, Cidr& synthetic_range) {
  return {parsed_option("transparent", "on|off",
                        fmt::format("Also serves programs that ignore the proxy variables [{}]",
                                    is_transparent ? "on" : "off"),
                        is_transparent, parse_on_or_off),
          parsed_option("synthetic-range", "CIDR", "The addresses that stand for names there [198.18.0.0/15]",
                        synthetic_range, parse_synthetic_range)};
}

void validate(const ProxySettings& settings) {
  if (settings.parent_resolves_unvetted && !settings.parent) throw Error("--parent-resolves needs --parent");
}

std::shared_ptr<const Allowlist> load_lists(const ListSources& sources, const ListSettings& settings,
                                            const Tiers& tiers, ListReader::ReadFile read) {
  ListReader reader{settings, tiers, std::move(read)};
  for (const std::string& file : sources.files) reader.add_file(file);
  for (const WrittenRule& rule : sources.written_rules) reader.add_written(rule);
  reader.add_rules(sources.rules, "--allow");
  for (const std::string& warning : reader.warnings()) remark("warning: " + warning);
  std::shared_ptr<const Allowlist> list = reader.finish();
  warn_of_shadowed_rules(*list, settings);
  return list;
}

Options host_options(HostSettings& settings) {
  return {text_option("state", "DIR", "Where workspaces with a project quota are made [/var/lib/postern]",
                      settings.resources.state_folder, Option::is_path),
          text_option("cgroup", "DIR", "A delegated cgroup v2 folder without processes [found by itself]",
                      settings.resources.cgroup, Option::is_path),
          text_option("runtime", "NAME",
                      "bwrap, runsc (gVisor), or docker or kubernetes for an image [SANDBOX_RUNTIME, or bwrap]",
                      settings.runtime),
          text_option("runsc", "FILE", "gVisor's program [/usr/local/bin/runsc, or /usr/bin/runsc]", settings.runsc,
                      Option::is_path),
          text_option("bwrap", "FILE", "The bubblewrap program [/usr/bin/bwrap]", settings.bwrap.program,
                      Option::is_path),
          parsed_option("bwrap-sha256", "HASH", "Refuses any bubblewrap but this one", settings.bwrap.pinned_sha256,
                        parse_sha256)};
}

Options limit_options(Limits& limits) {
  return {parsed_option("timeout", "TIME", "Kills the run after this long [none; serve: 8h; supervisor: 1h]",
                        limits.time, parse_duration),
          parsed_option("memory", "SIZE", "Memory, without swap [half of the machine's]", limits.memory_bytes,
                        parse_size),
          parsed_option("pids", "N", "Processes and threads [4096]", limits.pids, parse_pids),
          parsed_option("cpus", "N", "Processor time, such as 1.5", limits.cpus, parse_cpus),
          parsed_option("disk", "SIZE", "The workspace, and again the temporary folders [4G]", limits.disk_bytes,
                        parse_size),
          parsed_option("io", "SIZE", "Bytes a second, read and written, on each disk", limits.io_bytes_per_second,
                        parse_size)};
}

Option supervisor_socket_option(std::string& path) {
  return text_option("socket", "PATH", "The supervisor's [/run/postern/supervisor.sock]", path, Option::is_path);
}

Options service_options(HostSettings& settings) {
  return {text_option("chromium", "FILE", "Chromium's real program [/usr/lib/chromium/chromium]", settings.chromium,
                      Option::is_path),
          text_option("gate", "DIR", "The decision record and the artifacts [/etc/postern/gate]",
                      settings.gate_folder, Option::is_path)};
}

Option profile_option(Profile& profile) {
  return choice_option("profile",
                       fmt::format("production refuses to run unless every protection is in place [{}]",
                                   profile == Profile::production ? "production" : "dev"),
                       profile, {{"dev", Profile::dev_allows_degraded}, {"production", Profile::production}});
}

Target parse_web_target(const std::string& text) {
  const ParsedTarget parsed = parse_authority(trim(text), 443);
  if (const auto* target = std::get_if<Target>(&parsed)) return *target;
  throw Error(quote(text) + " is not HOST or HOST:PORT");
}

Endpoint parse_listen_address(const std::string& text) {
  std::string full{trim(text)};
  if (full.starts_with("localhost:")) full.replace(0, full.find(':'), "127.0.0.1");
  if (full.starts_with(':')) full.insert(0, "[::]");
  if (const auto endpoint = parse_endpoint(full)) return *endpoint;
  throw Error(quote(text) + " is not an address and port, such as 127.0.0.1:3128, [::1]:3128 or :3128");
}

}  // namespace postern
