#pragma once

#include <string>
#include <vector>

#include "runner/result.hpp"

// What `run` tells its user. Each function returns messages, and prints nothing.

namespace postern {

// What was refused, with the flags that would allow it.
std::vector<std::string> report_refusals(const Traffic& traffic);

// How the run ended, unless it simply exited or got a signal.
std::vector<std::string> report_ending(const RunSpec& spec, const RunResult& result);

// The sandbox's PATH, led by the folders of the caller's PATH that are shared with it.
std::string path_with_shares(const std::vector<Share>& shares);

}  // namespace postern
