#include "runner/host_launcher.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/privilege.hpp"
#include "base/text.hpp"
#include "netns/namespaces.hpp"
#include "runner/bwrap/launcher.hpp"
#include "runner/embedded.hpp"
#include "runner/oci/launcher.hpp"
#include "runner/view/stage.hpp"

namespace postern {
namespace {

std::string with_advice(const std::string& problem) {
  const auto mentions = [&](std::string_view text) {
    return problem.starts_with("bwrap:") && problem.find(text) != std::string::npos;
  };
  if (mentions("Unknown option")) return problem + "; bubblewrap 0.8 or later is needed";
  if (mentions("proc")) return problem + "; " + std::string(masked_proc_advice);
  if (mentions("namespace") || mentions("uid map")) return problem + "; " + user_namespace_advice(0);
  return problem;
}

}  // namespace

std::unique_ptr<Launcher> make_launcher(Facilities& facilities, const HostSettings& host) {
  if (wants_gvisor(host)) return std::make_unique<OciLauncher>(facilities, host);
  return std::make_unique<BwrapLauncher>(facilities, host.bwrap);
}

std::unique_ptr<Sandbox> HostLauncher::launch(const RunSpec& spec) {
  validate(spec);
  try {
    return build(spec);
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& error) {
    throw Refusal(unavailable_code(spec.network), with_advice(error.what()));
  }
}

Message Runtime::ask(const std::vector<std::string>& words, const std::vector<int>& descriptors) const {
  static_cast<void>(channel.send(words, descriptors));  // If it has gone, it has said why.
  if (std::optional<Message> answer = channel.receive(Clock::now() + start_time)) return std::move(*answer);
  const std::string said = read_up_to(complaints.get(), 4096, Clock::now() + std::chrono::seconds{1});
  throw Error(said.empty() ? "the sandbox ended while it was being set up" : printable(trim(said), 1000));
}

Evidence evidence_of(const std::string& runtime) {
  Evidence evidence;
  evidence.runtime = runtime;
  evidence.hashes = embedded_hashes();
  return evidence;
}

void enter_run(const Provisions& provisions, const View& view, const Limits& limits) {
  checked(::setsid(), "leave the caller's terminal");
  provisions.cgroup->join();
  enter_network_namespace(provisions.network->space());
  stage_view(view, limits, is_host_root() ? std::optional{workload_user_under_root} : std::nullopt);
  checked(::chdir("/"), "leave the caller's folder");
}

void leave_privilege(uint64_t passed_on) {
  checked(::prctl(PR_SET_KEEPCAPS, passed_on != 0), "choose which capabilities to keep");
  if (is_host_root()) become_user(workload_user_under_root, workload_user_under_root);
  drop_capabilities(passed_on);
  if (passed_on != 0) pass_on_capabilities();
}

}  // namespace postern
