#pragma once

#include <string>
#include <vector>

#include "runner/programs/host.hpp"
#include "selftest/smoke/trial.hpp"

namespace postern::smoke {

// The findings of one group or of several.
struct SmokeResults {
  std::vector<std::pair<std::string, Finding>> findings;  // With their group.
  Profile profile = Profile::production;                  // The weakest of any group.
  bool is_partial = false;                                // Checks were picked, so it cannot be a GO.

  size_t count(Finding::Status status) const;

  // As conf/schemas/smoke.schema.json describes it.
  std::string artifact(const Hashes& hashes) const;
};

// "PASS: ID TITLE (DETAIL)"
std::string to_line(const Finding& finding);

}  // namespace postern::smoke
