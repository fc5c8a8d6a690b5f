#include "base/error_code.hpp"

#include <algorithm>
#include <array>

namespace postern {
namespace {

// clang-format off
constexpr auto tokens = std::to_array<std::string_view>({
    "action_failed", "action_timeout", "allowlist_error", "already_exists", "bad_cwd", "bad_request",
    "browser_failed", "browser_unavailable", "cancelled", "capability_failed", "command_not_executable",
    "command_not_found", "container_left", "container_lost", "guard_lost", "head_too_large", "id_conflict",
    "image_unavailable", "invalid_evidence", "limit_unavailable", "method_not_allowed", "navigation_failed",
    "no_go", "not_found", "output_lost", "outside_workspace", "over_ceiling", "overloaded", "path_conflict",
    "production_unavailable", "program_not_offered", "project_untrusted", "proxy_only_unavailable", "queue_full",
    "quota_exceeded", "repository_planted", "request_refused", "run_failed", "run_lost", "runtime_unavailable",
    "sandbox_unavailable", "service_not_ready", "service_unreachable", "session_ended", "supervisor_failed",
    "supervisor_unavailable", "too_large", "too_many_sessions", "too_many_workspaces", "unauthorized",
    "unsupported", "worker_failed", "workspace_in_use"});
// clang-format on
static_assert(tokens.size() == static_cast<size_t>(last_enumerator(ErrorCode{})) + 1 &&
              std::ranges::is_sorted(tokens));

}  // namespace

std::string token(ErrorCode code) { return std::string(tokens.at(static_cast<size_t>(code))); }

std::optional<ErrorCode> parse_error_code(std::string_view token) {
  const auto* found = std::ranges::find(tokens, token);
  if (found == tokens.end()) return std::nullopt;
  return static_cast<ErrorCode>(found - tokens.begin());
}

}  // namespace postern
