#include "allowlist/rule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "allowlist/mistakes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr auto npos = std::string_view::npos;

[[noreturn]] void reject(std::string_view text, std::string_view advice) {
  throw Error(fmt::format("{} {}", quote(text), advice));
}

// find_first_of would call memchr for each character, which shows in a long list.
size_t find_blank(std::string_view text) { return std::min(text.find(' '), text.find('\t')); }

// Where the ports begin. A bare IPv6 address has colons of its own, so it takes ports only after
// brackets or a prefix length.
size_t find_port_colon(std::string_view text) {
  if (text.starts_with('[')) return text.find(':', text.find(']'));
  if (const size_t slash = text.find('/'); slash != npos) return text.find(':', slash);
  return std::ranges::count(text, ':') == 1 ? text.find(':') : npos;
}

[[noreturn]] void reject_name(std::string_view host, std::string_view name) {
  if (const auto address = disguised_address(name)) {
    reject(host, fmt::format("is not a name; for the address write {}, and for a range one like 203.0.113.0/24",
                             address->text()));
  }
  reject(host,
         "is not a host name: labels of 1 to 63 letters, digits, \"-\" and \"_\", 253 characters in "
         "all, and not ending in a number");
}

void parse_host_into(Rule& rule, std::string_view host) {
  if (host == "*") {
    rule.kind = Rule::Kind::any;
    return;
  }
  std::string_view name = host;
  if (host.starts_with('.') || host.starts_with("*.")) {
    rule.kind = host.starts_with('.') ? Rule::Kind::domain : Rule::Kind::subdomains;
    name.remove_prefix(host.find('.') + 1);
  }
  if (auto parsed = parse_name(name)) {
    rule.name = std::move(*parsed);
    return;
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string_view before_slash = host.substr(0, host.find('/'));
  if (parse_address(before_slash) || before_slash.find(':') != npos) {
    rule.kind = Rule::Kind::range;
    rule.range = parse_cidr(host);
    return;
  }
  if (before_slash != host && parse_name(name.substr(0, name.find('/')))) {
    reject(host, fmt::format("has a path, but no method; write {} for the whole host, or {}", quote(before_slash),
                             quote("GET " + std::string(host))));
  }
  reject_name(host, name);
}

void parse_hosts_into(Rule& rule, std::string_view text) {
  if (text.empty() || text == "~") throw Error("the rule is empty; write a host such as example.com");
  if (find_blank(text) != npos || text.find("://") != npos) reject(text, "is not one rule");
  if (text.starts_with('~')) {
    rule.kind = Rule::Kind::pattern;
    rule.name = text.substr(1);
  } else if (text.starts_with('@')) {
    rule.kind = Rule::Kind::preset;
    rule.name = lower(text.substr(1));
    if (!is_identifier(rule.name)) reject(text, "is not a preset's name, such as @github; presets take no ports");
  } else {
    const size_t colon = find_port_colon(text);
    parse_host_into(rule, text.substr(0, colon));
    if (colon != npos) rule.ports = Ports::parse(text.substr(colon + 1));
  }
}

// Where the path begins. A number right after an address is the length of a range.
size_t find_path(std::string_view text) {
  const size_t slash = text.find('/', text.starts_with('[') ? text.find(']') : 0);
  if (slash == npos || !parse_address(text.substr(0, slash))) return slash;
  const std::string_view next = text.substr(slash + 1, text.find_first_of(":/", slash + 1) - slash - 1);
  return parse_number<unsigned>(next) ? text.find('/', slash + 1) : slash;
}

// A rule about requests is "VERB HOSTS[/PATH] [REF]...".
struct Words {
  RequestPattern pattern;
  std::string_view rest;
};

std::optional<Words> take_verb(std::string_view text) {
  size_t end = find_blank(text);
  while (end != npos && end > 0 && text[end - 1] == ',')  // "GET, HEAD example.com"
    end = text.find_first_of(" \t", text.find_first_not_of(" \t", end));
  std::optional<RequestPattern> pattern =
      end == npos ? std::nullopt : RequestPattern::parse_verb(text.substr(0, end));
  if (!pattern) return std::nullopt;
  return Words{std::move(*pattern), trim(text.substr(end))};
}

void parse_request_rule_into(Rule& rule, Words words) {
  RequestPattern& pattern = words.pattern;
  const std::vector<std::string_view> rest = split(words.rest, " \t");
  const std::string_view place = rest.empty() ? "" : rest[0];
  if (const size_t scheme = place.find("://"); scheme != npos && scheme < place.find('/'))
    reject(place.substr(0, scheme + 3), "has no place in a rule; write the host and the path without it");
  const size_t path = find_path(place);
  parse_hosts_into(rule, place.substr(0, path));
  if (rule.kind == Rule::Kind::preset && (path != npos || rest.size() > 1))
    reject(words.rest, "is a preset, which takes neither a path nor refs");
  if (path != npos) pattern.set_path(place.substr(path));
  if (rest.size() > 1 && pattern.kind != RequestPattern::Kind::git_push)
    reject(words.rest, "holds a space; write the path right after the host, as in GET example.com/docs/**");
  for (size_t i = 1; i < rest.size(); ++i) pattern.add_ref(rest[i]);
  rule.request = std::make_shared<RequestPattern>(std::move(pattern));
}

}  // namespace

std::string_view rule_on_line(std::string_view line) { return trim(line.substr(0, line.find('#'))); }

Rule parse_rule(std::string_view text) {
  Rule rule;
  rule.exception = text.starts_with('!');
  const std::string_view body = rule.exception ? trim(text.substr(1)) : text;
  if (std::optional<Words> words = text.size() <= Rule::max_bytes ? take_verb(body) : std::nullopt) {
    parse_request_rule_into(rule, std::move(*words));
    return rule;
  }
  try {
    if (text.size() > Rule::max_bytes) reject(text, fmt::format("is longer than {} bytes", Rule::max_bytes));
    parse_hosts_into(rule, body);
    return rule;
  } catch (const Error&) {
    if (const auto mistake = explain_mistake(text)) throw Error(*mistake);
    throw;
  }
}

std::string narrow_rule(std::string_view text, const RequestPattern& outer) {
  if (text.starts_with('!')) return std::string(text);
  std::optional<Words> inner = take_verb(text);
  if (!inner) return outer.verb() + ' ' + std::string(text);
  if (outer.covers(inner->pattern)) return std::string(text);
  if (inner->pattern.kind != RequestPattern::Kind::methods || outer.kind != RequestPattern::Kind::methods)
    return {};
  RequestPattern common = outer;
  std::erase_if(common.methods, [&](const std::string& method) { return !inner->pattern.has_method(method); });
  return common.methods.empty() ? "" : common.verb() + ' ' + std::string(inner->rest);
}

std::string rule_for(const Target& target, const Ports& default_ports) {
  return default_ports.contains(target.port) ? target.host.text() : target.text();
}

}  // namespace postern
