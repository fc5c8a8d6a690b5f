#pragma once

#include "runner/attest/attestation.hpp"
#include "tools/cli/options/output_file.hpp"
#include "tools/cli/run/options.hpp"

namespace postern {

// The file of --attest.
class AttestFile {
 public:
  // Until write(), the file holds an envelope without a signature, so that no older statement can be taken for this
  // run's.
  explicit AttestFile(RunOptions& options);

  // Reads the key, and gives the spec its attestation. Without this, write() does nothing.
  void begin(RunOptions& options);

  void write(const RunResult& result) const;

 private:
  OutputFile file_;
  std::optional<PrivateKey> key_;
  std::shared_ptr<Attestation> attestation_;
};

}  // namespace postern
