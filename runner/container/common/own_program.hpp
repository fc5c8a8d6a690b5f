#pragma once

#include <map>
#include <string>

#include "runner/spec/spec.hpp"

// Postern itself as a program in any image, where it is the smoke's probe.

namespace postern {

// A launcher that finds this among a run's tools adds the files below.
Tool own_program_link();
bool wants_own_program(const SandboxSpec& spec);

// Where this process has the program, its loader and its libraries, by their paths in the sandbox.
std::map<std::string, std::string> own_program_files();

}  // namespace postern
