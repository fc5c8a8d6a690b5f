#pragma once

#include <memory>
#include <set>

#include "allowlist/request_verdict.hpp"
#include "deny/tiers.hpp"
#include "tools/cli/report/log_record.hpp"

namespace postern::report {

// What the logs are held against.
struct Rules {
  std::shared_ptr<const Allowlist> list{};  // Null if none was given.
  Tiers tiers{};
  Ports default_ports = Ports::web();
};

// A log has no query, and so cannot tell which service a request for git's /info/refs has asked for.
enum class GitService { fetch, push };

// A logged request, as rules see it. Its refs are unknown. An empty path is one that only the method can decide.
RequestSummary summarize_logged(const std::string& method, const std::string& path, GitService service);

// Finds the allows that the logged requests need, by matching each against the list. The locations in a log would
// not do: Squid's format has none, and they change whenever a list is edited or moved.
class RuleUsage {
 public:
  explicit RuleUsage(std::shared_ptr<const Allowlist> list) : list_(std::move(list)) {}

  // Returns whether the list has requests to this record's target judged one by one.
  bool note(const LogRecord& record);

  bool is_used(const WrittenRule& rule) const;

 private:
  void note_request_rules(const LogRecord& record, const Verdict& on_host);

  std::shared_ptr<const Allowlist> list_;
  std::set<std::pair<std::string, std::string>> used_;  // Location and text. A preset's line can give two rules.
};

// "file:line"
std::string location_of(const WrittenRule& rule);

}  // namespace postern::report
