#pragma once

#include "runner/attest/attestation.hpp"
#include "service/supervisor/settings.hpp"

namespace postern {

// Signs statements of a supervisor's runs and sessions, if it has a key for that. Any thread may call this.
class Notary {
 public:
  explicit Notary(const SupervisorSettings& settings) : settings_(settings) {}

  // Gives `spec` its attestation, which from now on also learns of each change to the ceiling.
  void begin(RunSpec& spec);

  // The envelope. Empty without a key, or if it cannot be made.
  std::string sign(const RunSpec& spec, const RunResult& result) const;

  // As Attestation::begin_change, one at a time. Null is a broken ceiling.
  void begin_ceiling_change(const Allowlist* ceiling);
  void confirm_ceiling_change();

 private:
  void tell_of_next_ceiling(Attestation& attestation);

  const SupervisorSettings& settings_;
  std::mutex mutex_;  // For what follows.
  boost::json::value ceiling_;
  std::optional<boost::json::value> next_ceiling_;
  std::vector<Attestation::Confirm> unconfirmed_;
  std::vector<std::weak_ptr<Attestation>> open_;
};

// The ports of the sandbox to which the router leads.
void note_previews(Attestation& attestation, const std::vector<uint16_t>& ports);

// A JSON object with one more field, `attestation`, unless `envelope` is empty.
std::string with_attestation(std::string object, const std::string& envelope);

}  // namespace postern
