#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "netns/namespaces.hpp"
#include "runner/attest/attestation.hpp"
#include "runner/attest/audit_check.hpp"
#include "runner/attest/envelope.hpp"
#include "runner/attest/review_digest.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/keys.hpp"

namespace postern {
namespace {

namespace json = boost::json;

constexpr size_t max_envelope_bytes = size_t{128} << 20;

// The input can be read, and does not hold.
struct DoesNotHold : Error {
  using Error::Error;
};

Fd open_input(const std::string& path) { return path == "-" ? duplicate(STDIN_FILENO) : open_file(path, O_RDONLY); }

json::value read_statement(const std::string& path, const std::vector<PublicKey>& keys) {
  const std::string text = decode_text(read_opened_file(open_input(path).get(), path, max_envelope_bytes), path);
  const Envelope envelope = Envelope::parse(text, path);
  if (envelope.signatures.empty())
    throw DoesNotHold(path +
                      " has no signature; if Postern wrote it so, the run has not ended, or Postern was killed");
  if (!envelope.is_signed_by(keys)) throw DoesNotHold(path + " was changed, or was signed with another key");
  boost::system::error_code error;
  json::value statement = json::parse(envelope.payload, error);
  if (!envelope.holds_statement() || text_at(statement, "/_type") != in_toto_statement_type ||
      text_at(statement, "/predicateType") != run_predicate_type)
    throw Error(path + " is signed, but is no statement of a run that this version of Postern can read");
  return statement;
}

std::string see_session(const json::value& predicate) {
  return "see the statement of the session " + printable(text_at(predicate, "/session"));
}

std::string check_audit(const json::value& predicate, const std::vector<std::string>& logs) {
  if (logs.empty() && !text_at(predicate, "/session").empty()) return see_session(predicate);
  const bool has_audit = value_at(predicate, "/audit").is_object();
  const std::string counts = fmt::format("{} records, {} lost", number_at(predicate, "/audit/records"),
                                         number_at(predicate, "/audit/lost"));
  if (logs.empty()) return has_audit ? counts + "; not checked, since no --audit is given" : "none";
  if (!has_audit) {
    throw DoesNotHold(text_at(predicate, "/session").empty()
                          ? "the statement covers no audit log; the run kept none, or its proxy could not report"
                          : "the records of a run in a session are covered by the statement of that session");
  }
  AuditCheck check{predicate};
  for (const std::string& path : logs) {
    const Fd log = open_input(path);
    for (std::string bytes; read_some(log.get(), bytes); bytes.clear()) check.add_bytes(bytes);
    if (errno != 0) throw_errno("read", path);
    check.end_log();
  }
  if (const std::optional<std::string> problem = check.problem()) throw DoesNotHold(*problem);
  std::string line = counts + "; the log matches";
  if (check.lines_outside_run() > 0)
    line +=
        fmt::format("; {} unsigned lines have this run's id and lie outside its time", check.lines_outside_run());
  if (check.other_lines() > 0) line += fmt::format("; {} other lines are not this run's", check.other_lines());
  return line;
}

std::string check_review(const json::value& predicate, const std::string& id) {
  const std::string digest = text_at(predicate, "/review/sha256");
  const std::string count = fmt::format("{} changed files", number_at(predicate, "/review/changedFiles"));
  if (id.empty()) return digest.empty() ? "none" : count + "; not checked, since no --review is given";
  if (digest.empty()) throw DoesNotHold("the statement covers no review");
  Review review{id, Review::Access::read};
  gain_namespace_privilege();
  if (text_at(digest_review(review), "/sha256") != digest)
    throw DoesNotHold("the review " + id + " no longer makes the changes that the statement has");
  const uint64_t unread = number_at(predicate, "/review/unreadFiles");
  return count + "; the review matches" + (unread > 0 ? fmt::format(", but {} files only in size", unread) : "");
}

std::string summarize(const json::value& predicate) {
  std::vector<std::string> words;
  for (const json::value& word : list_at(predicate, "/command")) words.push_back(text_at(word, ""));
  const auto count = [&](const std::string& list) {
    return list_at(predicate, list).size() + number_at(predicate, list + "LeftOut");
  };
  const auto shown = [&](const char* pointer) { return printable(text_at(predicate, pointer)); };
  std::string ending =
      fmt::format("{}, status {}", shown("/result/outcome"), number_at(predicate, "/result/exitCode"));
  if (!shown("/result/error/code").empty()) ending += ", " + shown("/result/error/code");
  const std::string rules =
      shown("/session").empty()
          ? fmt::format("{}; {} live changes", number_at(predicate, "/rules/count"), count("/ruleChanges"))
          : see_session(predicate);
  return fmt::format("run      {}, from {} to {}\ncommand  {}; {} further\noutcome  {}\nrules    {}\n",
                     shown("/runId"), shown("/startedOn"), shown("/finishedOn"),
                     words.empty() ? "none" : printable(join(words, " ")), count("/furtherCommands"), ending,
                     rules);
}

}  // namespace

int verify_command(const Arguments& arguments) {
  std::vector<std::string> key_files;
  std::vector<std::string> logs;
  std::string review;
  bool prints_statement = false;
  Syntax syntax{"verify --key KEY.pub [OPTIONS] FILE",
                "Checks the signed statement of a run, which `run --attest` or the worker has given. Exits 0 if it "
                "holds, 1 if it does not, and 2 on bad input.",
                {list_option("key", "FILE", "A public key that may have signed it", key_files),
                 list_option("audit", "LOG", "Checks the run's audit records too; give the oldest log first", logs),
                 text_option("review", "ID", "Checks that this review makes the changes that are stated", review),
                 switch_option("json", "Prints the statement itself, if it holds", prints_statement)},
                Syntax::Operands::anywhere};
  syntax.examples = {"verify --key attest.key.pub run.att --audit requests.log"};
  const Arguments files = parse_arguments(syntax, arguments);
  if (files.size() != 1 || key_files.empty()) throw Error("give a key and one statement: postern " + syntax.usage);
  try {
    const json::value statement = read_statement(files[0], read_public_keys(key_files));
    const json::value& predicate = value_at(statement, "/predicate");
    const std::string audit = check_audit(predicate, logs);
    const std::string changes = check_review(predicate, review);
    print(prints_statement ? json::serialize(statement) + '\n'
                           : fmt::format("{}audit    {}\nreview   {}\nThe statement holds.\n", summarize(predicate),
                                         audit, changes));
    return 0;
  } catch (const DoesNotHold& failure) {
    say(std::string("the statement does not hold: ") + failure.what());
    return 1;
  }
}

}  // namespace postern
