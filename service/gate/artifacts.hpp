#pragma once

#include <string>
#include <vector>

#include "runner/programs/host.hpp"

// In the gate's folder: artifacts/GROUP-BUILD.json, each with a .sig by one of recorders/NAME.pub. BUILD
// comes from the hashes, so every build has artifacts of its own, and a rollback finds them again.

namespace postern {

// Where a group's artifact for these programs belongs.
std::string artifact_path(const std::string& gate_folder, const std::string& group, const Hashes& hashes);

// The content of the artifact's .sig file, by this host's recorder key, which is made on first use.
std::string seal_artifact(const std::string& gate_folder, const std::string& artifact);

// Empty if the worker smoke and the hostile checks have passed in full, with just these programs. For an image,
// the egress smoke must have too.
std::vector<std::string> artifact_problems(const std::string& gate_folder, const Hashes& hashes);

}  // namespace postern
