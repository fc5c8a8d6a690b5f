#pragma once

#include <boost/json/object.hpp>
#include <functional>
#include <mutex>
#include <set>

#include "allowlist/allowlist.hpp"
#include "allowlist/keys.hpp"
#include "proxy/policy/settings.hpp"
#include "runner/spec/result.hpp"

namespace postern {

inline constexpr const char* in_toto_statement_type = "https://in-toto.io/Statement/v1";
inline constexpr const char* run_predicate_type = "urn:postern:run:1";

// A list of rules as a statement has it: their count, their digest and, if `is_listed`, the first of them.
boost::json::object describe_rules(const std::vector<std::string>& rules, bool is_listed = true);

// The change of a `kind`, such as "reload", from one such list to another.
boost::json::object describe_change(std::string_view kind, const std::vector<std::string>& before,
                                    const std::vector<std::string>& after);

// What is to be said of one run, from its start until the statement is signed. conf/schemas/statement.schema.json
// describes that. Any thread may call this.
class Attestation : public std::enable_shared_from_this<Attestation> {
 public:
  // `spec` gives the run's id, command and secrets. The time of the run begins now.
  Attestation(const RunSpec& spec, const ProxySettings& proxy);

  // Each sets one field of the predicate.
  void note_sandbox(const SandboxSpec& sandbox);
  void note_rules(const std::vector<std::string>& rules);
  void note(std::string_view field, boost::json::value value);

  // For a run in a session: its rules are in that statement, and it can read the same secrets.
  void note_session(Attestation& session);

  // A further command in the sandbox. For a run in a session, which has a statement of its own, `run` is its id.
  void note_command(const ProcessSpec& process, const std::string& run = {});

  // Call this before a change to the rules is made, and the function that it returns once that is in force. A
  // change that has failed, or that the end of the run has overtaken, thus stays in the statement as not confirmed.
  using Confirm = std::function<void()>;
  [[nodiscard]] Confirm begin_change(boost::json::object change);

  // The envelope. The time of the run ends now.
  std::string sign(const RunResult& result, const PrivateKey& key);

 private:
  // Entries past a size are only counted.
  struct Journal {
    bool add(boost::json::object entry);

    boost::json::array entries;
    size_t bytes = 0;
    uint64_t left_out = 0;
  };

  void add_secrets(const ProcessSpec& process);

  AuditFormat audit_format_;
  std::mutex mutex_;  // For what follows.
  boost::json::object predicate_;
  std::set<std::string> secrets_;
  size_t secret_bytes_ = 0;
  Journal changes_;
  Journal commands_;  // Apart from the changes, so that no number of commands can push one of those out.
};

}  // namespace postern
