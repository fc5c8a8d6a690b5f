#include "tools/cli/run/attest_file.hpp"

#include "runner/attest/envelope.hpp"
#include "tools/cli/options/keys.hpp"
#include "tools/cli/run/own_files.hpp"

namespace postern {
namespace {

const std::string& guarded(const std::string& path, RunSpec& spec) {
  guard_own_file(path, spec);
  return path;
}

}  // namespace

AttestFile::AttestFile(const std::string& path, RunSpec& spec) : file_(guarded(path, spec)) {
  if (!file_.is_stream()) file_.write(unsigned_envelope() + '\n');
}

void AttestFile::begin(RunOptions& options) {
  refuse_planted(options.attest_key_file, options.spec);
  key_ = read_private_key(options.attest_key_file);
  options.proxy.tallies_audit = true;
  attestation_ = options.spec.attestation = std::make_shared<Attestation>(options.spec, options.proxy);
  boost::json::array published;
  for (const auto& [host, inside] : options.published_ports)
    published.push_back(boost::json::object{{"inside", inside}, {"host", host}});
  attestation_->note("publishedPorts", std::move(published));
}

void AttestFile::write(const RunResult& result) const {
  if (attestation_) file_.write(attestation_->sign(result, key_.value()) + '\n');
}

}  // namespace postern
