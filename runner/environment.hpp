#pragma once

#include <optional>
#include <string>
#include <vector>

#include "deny/address.hpp"
#include "runner/spec.hpp"

namespace postern {

inline constexpr const char* sandbox_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// The workload's whole environment, as NAME=VALUE. Nothing in it comes from our own.
std::vector<std::string> workload_environment(const RunSpec& spec, const std::optional<Endpoint>& proxy);

}  // namespace postern
