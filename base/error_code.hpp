#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace postern {

// The codes that scripts may rely on: in `error.code` of a result, in the worker's errors, and before a message on
// standard error. Each is written as its name here. Keep them in alphabetical order, as in error_code.cpp.
enum class ErrorCode {
  action_failed,
  action_timeout,
  allowlist_error,
  already_exists,
  bad_cwd,
  bad_request,
  browser_failed,
  browser_unavailable,
  cancelled,
  capability_failed,
  command_not_executable,
  command_not_found,
  container_left,
  container_lost,
  guard_lost,
  head_too_large,
  id_conflict,
  image_unavailable,
  invalid_evidence,
  limit_unavailable,
  method_not_allowed,
  navigation_failed,
  no_go,
  not_found,
  output_lost,
  outside_workspace,
  over_ceiling,
  overloaded,
  path_conflict,
  production_unavailable,
  program_not_offered,
  project_untrusted,
  proxy_only_unavailable,
  queue_full,
  quota_exceeded,
  repository_planted,
  request_refused,
  run_failed,
  run_lost,
  runtime_unavailable,
  sandbox_unavailable,
  service_not_ready,
  service_unreachable,
  session_ended,
  supervisor_failed,
  supervisor_unavailable,
  too_large,
  too_many_sessions,
  too_many_workspaces,
  unauthorized,
  unsupported,
  worker_failed,
  workspace_in_use,
};
constexpr ErrorCode last_enumerator(ErrorCode /*any*/) { return ErrorCode::workspace_in_use; }

std::string token(ErrorCode code);
std::optional<ErrorCode> parse_error_code(std::string_view token);

}  // namespace postern
