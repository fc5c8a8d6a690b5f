#include "allowlist/request_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace postern {
namespace {

using Kind = RequestPattern::Kind;

constexpr size_t max_suggested_bytes = 400;  // Of a path, and again of refs.

// A request of git's HTTP protocols (gitprotocol-http(5)).
struct GitRequest {
  Segments repository;  // Without ".git".
  bool has_commands;    // If not, it only reads refs or objects.
};

// Whether `path` ends in a file that the dumb protocol fetches from a repository's "objects".
bool is_object_file(const Segments& path) {
  if (path.size() < 3 || path[path.size() - 3] != "objects") return false;
  const std::string& folder = path[path.size() - 2];
  const std::string& name = path.back();
  if (folder == "info") return name == "packs" || name.ends_with("alternates");
  if (folder == "pack") return name.ends_with(".pack") || name.ends_with(".idx");
  const std::string id = folder + name;
  return (id.size() == 40 || id.size() == 64) && id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// An allow takes only what git itself sends in the smart protocol. An exception takes whatever a server might serve
// as such.
std::optional<GitRequest> as_git_request(Kind kind, std::string_view method, Segments path,
                                         const std::string& query, bool is_exact) {
  const std::string service = kind == Kind::git_push ? "git-receive-pack" : "git-upload-pack";
  const bool is_any_fetch = !is_exact && kind == Kind::git_fetch;
  size_t own_segments = 0;
  if (path.size() >= 2 && path.back() == "refs" && path[path.size() - 2] == "info") {
    const bool is_gits = method == "GET" && query == "service=" + service;
    const bool may_be_served = is_any_fetch
                                   ? query != "service=git-receive-pack"
                                   : lower(percent_decoded(query)).find("receive-pack") != std::string::npos;
    if (is_exact ? is_gits : may_be_served) own_segments = 2;
  } else if (!path.empty() && (path.back() == service || (is_any_fetch && path.back() == "git-upload-archive"))) {
    if (!is_exact || (method == "POST" && query.empty())) own_segments = 1;
  } else if (is_any_fetch && is_object_file(path)) {
    own_segments = 3;
  }
  if (own_segments == 0) return std::nullopt;
  path.resize(path.size() - own_segments);
  if (!is_exact && !path.empty() && path.back() == ".git") path.pop_back();
  if (!path.empty() && path.back().ends_with(".git")) path.back().resize(path.back().size() - 4);
  return GitRequest{std::move(path), own_segments == 1};
}

// One method of a request with one reading of its path, as either allows or exceptions see it.
class Reading {
 public:
  Reading(const RequestSummary& request, std::string method, unsigned habits, const Segments& path, bool is_exact)
      : request_(request), method_(std::move(method)), habits_(habits), path_(path), is_exact_(is_exact) {}

  // Its refs play no part here.
  bool matches(const RequestPattern& pattern) {
    if (pattern.kind == Kind::methods) return has_method(pattern) && has_path(pattern, path());
    std::optional<GitRequest>& git = pattern.kind == Kind::git_push ? push_ : fetch_;
    if (!git) git = as_git_request(pattern.kind, method_, path(), request_.query, is_exact_);
    return git && has_path(pattern, git->repository);
  }

  bool has_commands() const { return push_ && push_->has_commands; }

 private:
  const Segments& path() {
    if (!is_exact_ && !folded_) folded_ = fold(path_);
    return is_exact_ ? path_ : *folded_;
  }

  bool has_method(const RequestPattern& pattern) const {
    const auto is_ours = [&](const std::string& method) { return equal_ignoring_case(method, method_); };
    return pattern.has_method(method_) || (!is_exact_ && std::ranges::any_of(pattern.methods, is_ours));
  }

  bool has_path(const RequestPattern& pattern, const Segments& path) const {
    if (!pattern.path) return true;
    const Segments& wanted = pattern.path->with_habits(habits_);
    return is_exact_ ? path_matches(wanted, path) : path_matches(fold(wanted), path);
  }

  const RequestSummary& request_;
  std::string method_;
  unsigned habits_;
  const Segments& path_;
  bool is_exact_;
  std::optional<Segments> folded_;
  std::optional<GitRequest> fetch_;
  std::optional<GitRequest> push_;
};

RequestVerdict by_rule(Reason reason, const RequestRule& rule, std::string ref = {}) {
  return {{reason, rule.location, rule.text}, {}, std::move(ref)};
}

// `rules` all match a push but for its refs, and all name some.
RequestVerdict judge_refs(const std::vector<const RequestRule*>& rules, const std::vector<std::string>& refs,
                          const RequestVerdict& otherwise) {
  RequestVerdict verdict = otherwise;
  for (const std::string& ref : refs) {
    const RequestRule* allow = nullptr;
    for (const RequestRule* rule : rules) {
      if (!rule->pattern->has_ref(ref)) continue;
      if (rule->exception) return by_rule(Reason::excepted, *rule, ref);
      if (allow == nullptr) allow = rule;
    }
    if (allow == nullptr && !otherwise.verdict.allowed()) return {{Reason::request_not_listed}, {}, ref};
    if (!verdict.verdict.allowed()) verdict = by_rule(Reason::listed, *allow);
  }
  return verdict;
}

RequestVerdict judge_reading(const Verdict& on_host, const RequestSummary& request, const std::string& method,
                             unsigned habits, const Segments& path) {
  Reading exact{request, method, habits, path, true};
  Reading forgiving{request, method, habits, path, false};
  RequestVerdict verdict{{Reason::request_not_listed}};
  if (!on_host.is_partial) verdict = {{Reason::listed, on_host.location, on_host.rule}};
  std::vector<const RequestRule*> on_refs;
  for (const RequestRule* rule : on_host.request_rules) {
    Reading& reading = rule->exception ? forgiving : exact;
    if ((!rule->exception && verdict.verdict.allowed()) || !reading.matches(*rule->pattern)) continue;
    const bool names_refs = !rule->pattern->refs.empty();
    const bool has_unknown_refs = names_refs && reading.has_commands() && !request.refs;
    if (names_refs && reading.has_commands() && request.refs && !request.refs->empty()) {
      on_refs.push_back(rule);
    } else if (rule->exception && (!names_refs || has_unknown_refs)) {
      return by_rule(Reason::excepted, *rule);
    } else if (!rule->exception && !has_unknown_refs) {
      verdict = by_rule(Reason::listed, *rule);
    }
  }
  return on_refs.empty() ? verdict : judge_refs(on_refs, *request.refs, verdict);
}

RequestVerdict judge_method(const Verdict& on_host, const RequestSummary& request, const std::string& method) {
  // Where the method alone decides, the path may mean what it likes.
  Verdict by_method{Reason::listed, on_host.location, on_host.rule, on_host.is_partial};
  bool has_exception_on_path = false;
  bool has_allow_on_path = false;
  for (const RequestRule* rule : on_host.request_rules) {
    const bool is_on_path = rule->pattern->path || rule->pattern->kind != Kind::methods;
    if (!is_on_path) by_method.request_rules.push_back(rule);
    has_exception_on_path |= is_on_path && rule->exception;
    has_allow_on_path |= is_on_path && !rule->exception && rule->pattern->has_method(method);
  }
  RequestVerdict verdict = judge_reading(by_method, request, method, 0, {});
  const Reason reason = verdict.verdict.reason;
  if (reason == Reason::excepted || !(has_exception_on_path || (reason != Reason::listed && has_allow_on_path)))
    return verdict;

  if (request.has_path_override) return {{Reason::ambiguous_path}, "a field of the request names another path"};
  const PathReadings path = PathReadings::of_request(request.path);
  if (!path.problem().empty()) return {{Reason::ambiguous_path}, path.problem()};
  for (const auto& [habits, segments] : path.all()) {
    RequestVerdict on_reading = judge_reading(on_host, request, method, habits, segments);
    if (habits == 0) {
      verdict = std::move(on_reading);
    } else if (on_reading.verdict.allowed() != verdict.verdict.allowed()) {
      return {{Reason::ambiguous_path, (verdict.verdict.allowed() ? on_reading : verdict).verdict.location},
              R"(the verdict depends on how the server reads a "%2F", "//", ";", "%3F" or "%23" in it)"};
    }
  }
  return verdict;
}

std::string suggested_path(std::string_view path) {
  if (!PathReadings::of_request(path).problem().empty()) return {};
  std::string text;
  for (const char c : path) {
    const bool is_plain = is_alphanumeric(c) || std::string_view{"/-._~%@:+,=;"}.find(c) != std::string::npos;
    text += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return text.size() <= max_suggested_bytes ? text : text.substr(0, text.rfind('/', max_suggested_bytes)) + "/**";
}

std::string suggested_refs(const std::vector<std::string>& refs) {
  std::string text;
  for (const std::string& ref : refs) {
    const auto odd = std::ranges::find_if(ref, [](char c) { return c < '(' || c > '~'; });
    text += ' ' + std::string(ref.begin(), odd) + (odd == ref.end() ? "" : "*");
  }
  return text.size() <= max_suggested_bytes ? text : " refs/*";
}

}  // namespace

bool depends_on_request(const Verdict& on_host) {
  return on_host.is_partial || std::ranges::any_of(on_host.request_rules, &RequestRule::exception);
}

RequestVerdict judge_request(const Verdict& on_host, const RequestSummary& request) {
  RequestVerdict verdict = judge_method(on_host, request, request.methods.at(0));
  for (size_t i = 1; i < request.methods.size() && verdict.verdict.allowed(); ++i)
    verdict = judge_method(on_host, request, request.methods[i]);
  return verdict;
}

std::string rule_for(const Target& target, const RequestSummary& request, const Ports& default_ports,
                     const std::string& ref) {
  // After an address without a port, a path could be taken for the length of a range.
  const std::string host = target.host.address() ? target.text() : rule_for(target, default_ports);
  std::string path = suggested_path(request.path);
  for (const Kind kind : {Kind::git_fetch, Kind::git_push}) {
    if (path.empty() || path.ends_with('*') || (kind == Kind::git_push && !request.refs)) break;
    const std::optional<GitRequest> git = as_git_request(
        kind, request.methods[0], PathReadings::of_request(request.path).with_habits(0), request.query, true);
    if (!git || git->repository.empty()) continue;
    for (int left = git->has_commands ? 1 : 2; left > 0; --left) path.resize(path.rfind('/'));
    if (path.ends_with(".git")) path.resize(path.size() - 4);
    if (kind == Kind::git_fetch) return "git-fetch " + host + path;
    return "git-push " + host + path + suggested_refs(ref.empty() ? *request.refs : std::vector{ref});
  }
  const bool are_known = std::ranges::all_of(request.methods, is_known_method);
  return (are_known ? join(request.methods, ",") : "ANY") + ' ' + host + path;
}

}  // namespace postern
