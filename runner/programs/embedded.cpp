#include "runner/programs/embedded.hpp"

#include "base/embed.hpp"
#include "base/hash.hpp"
#include "runner/programs/embedded_paths.inc"

POSTERN_EMBED(embedded_init, SANDBOX_INIT_PATH)
POSTERN_EMBED(embedded_init_checksum, INIT_CHECKSUM_PATH)
POSTERN_EMBED(embedded_gvisor_shim, GVISOR_SHIM_PATH)
POSTERN_EMBED(embedded_allow, SECCOMP_ALLOW_PATH)
POSTERN_EMBED(embedded_deny, SECCOMP_DENY_PATH)
POSTERN_EMBED(embedded_policy, SECCOMP_POLICY_PATH)
POSTERN_EMBED(embedded_shell, CAPABILITY_SHELL_PATH)
POSTERN_EMBED(embedded_adapter, BROWSER_ADAPTER_PATH)
POSTERN_EMBED(embedded_pod_template, POD_TEMPLATE_PATH)
POSTERN_EMBED(embedded_openapi, OPENAPI_PATH)
POSTERN_EMBED(embedded_result_schema, RESULT_SCHEMA_PATH)

namespace postern {

std::string_view sandbox_init_program() { return embedded_init(); }
std::string_view gvisor_shim_library() { return embedded_gvisor_shim(); }

// Where both refuse a call, the error of the later one stands.
std::array<std::string_view, 2> seccomp_programs() { return {embedded_allow(), embedded_deny()}; }

const std::map<std::string, std::string>& embedded_hashes() {
  static const std::map<std::string, std::string> hashes{
      {"runtime", std::string(embedded_init_checksum().substr(0, 64))},
      {"seccompProgram", sha256(std::string(embedded_allow()).append(embedded_deny()))},
      {"seccompPolicy", sha256(embedded_policy())}};
  return hashes;
}

std::string_view capability_shell_program() { return embedded_shell(); }
std::string_view browser_adapter_program() { return embedded_adapter(); }
std::string_view pod_template_text() { return embedded_pod_template(); }
std::string_view openapi_text() { return embedded_openapi(); }
std::string_view result_schema_text() { return embedded_result_schema(); }

const std::map<std::string, std::string>& service_hashes() {
  static const std::map<std::string, std::string> hashes{{"capabilityShell", sha256(embedded_shell())},
                                                         {"browserAdapter", sha256(embedded_adapter())}};
  return hashes;
}

}  // namespace postern
