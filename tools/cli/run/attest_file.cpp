#include "tools/cli/run/attest_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.hpp"
#include "runner/attest/envelope.hpp"
#include "tools/cli/options/keys.hpp"
#include "tools/cli/run/own_files.hpp"

namespace postern {
namespace {

bool is_same_file(const std::string& one, const std::string& other) {
  if (one.empty() || other.empty() || names_stream(one)) return false;
  const std::optional<FileStamp> stamp = stamp_of(one);
  return stamp ? stamp == stamp_of(other) : one == other;
}

// The file is replaced at once, so a slip among the flags must be caught before that.
const std::string& checked_path(RunOptions& options) {
  const std::string& path = options.attest_file;
  guard_own_file(path, options.spec);
  for (const std::string& other :
       {options.audit_file, options.evidence_file, options.learn_file, options.config_file}) {
    if (is_same_file(path, other))
      throw Error("--attest needs a file of its own, and " + quote(path) + " is given twice");
  }
  if (!names_stream(path) && stamp_of(path).value_or(FileStamp{}).regular &&
      read_up_to(open_file(path, O_RDONLY).get(), 4096).find("-----BEGIN") != std::string::npos)
    throw Error("--attest would replace " + quote(path) + ", which holds a key; that is for --attest-key");
  return path;
}

}  // namespace

AttestFile::AttestFile(RunOptions& options) : file_(checked_path(options)) {
  if (!file_.is_stream()) file_.write(unsigned_envelope() + '\n');
}

void AttestFile::begin(RunOptions& options) {
  refuse_planted(options.attest_key_file, options.spec);
  if (const std::optional<FileStamp> key = stamp_of(options.attest_key_file);
      key && key->regular && key == stamp_of(duplicate(STDIN_FILENO)))
    throw Error("--attest-key is also standard input, which the workload reads");
  key_ = read_private_key(options.attest_key_file);
  options.proxy.tallies_audit = true;
  attestation_ = options.spec.attestation = std::make_shared<Attestation>(options.spec, options.proxy);
  boost::json::array published;
  for (const auto& [host, inside] : options.published_ports)
    published.push_back(boost::json::object{{"inside", inside}, {"host", host}});
  if (options.serve)
    published.push_back(boost::json::object{{"inside", options.serve->service.port}, {"host", nullptr}});
  attestation_->note("publishedPorts", std::move(published));
}

void AttestFile::write(const RunResult& result) const {
  if (attestation_) file_.write(attestation_->sign(result, key_.value()) + '\n');
}

}  // namespace postern
