#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

// What the build puts into the program for use in sandboxes.

namespace postern {

std::string_view sandbox_init_program();

// Classic BPF, in the order of installation.
std::array<std::string_view, 2> seccomp_programs();

// SHA-256 of those and of the policy's text, by their names in the evidence.
const std::map<std::string, std::string>& embedded_hashes();

}  // namespace postern
