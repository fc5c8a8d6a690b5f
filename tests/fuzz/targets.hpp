#pragma once

#include <string>
#include <vector>

// Each target gives bytes to one of our parsers, and checks what must hold of the result. libFuzzer drives them
// (tools/test fuzz), and so does a unit test.

namespace postern::fuzz {

using namespace std::string_literals;

struct Target {
  std::string name;
  void (*run)(std::string_view bytes);
  std::vector<std::string> seeds;  // Sound inputs, and then each that has ever broken it.
};

std::vector<Target> policy_targets();
std::vector<Target> wire_targets();
std::vector<Target> inspection_targets();
std::vector<Target> message_targets();
std::vector<Target> log_targets();
std::vector<Target> all_targets();

// An Error is a parser's way to refuse. Any other exception is a finding, and so is this one.
void require(bool holds, const char* what);
void run_target(const Target& target, std::string_view bytes);

}  // namespace postern::fuzz
