#include "runner/host/common/launcher.hpp"

namespace postern {
namespace {

// What a spare must have been built from, if one can serve. The time limit plays no part until the start. A
// folder of the caller's must be looked at as it is when the run starts.
std::optional<SandboxSpec> shape_of(SandboxSpec spec) {
  if (!(spec.workspace.empty() || spec.workspace_is_managed) || !spec.shares.empty()) return std::nullopt;
  spec.limits.time.reset();
  return spec;
}

}  // namespace

HostLauncher::HostLauncher(std::unique_ptr<HostRuntime> runtime, const Network& network, Profile profile,
                           size_t spares)
    : runtime_(std::move(runtime)),
      network_(network),
      profile_(profile),
      spares_({spares, max_spare_builders, spare_lifetime},
              std::bind_front(&HostRuntime::prepare, runtime_.get())) {}

std::unique_ptr<Sandbox> HostLauncher::build(const RunSpec& spec) {
  refuse_learning_in(profile_, spec);
  SandboxSpec planned = spec.sandbox;
  planned.routes = network_.routes_for(spec);
  const std::optional<SandboxSpec> shape = shape_of(planned);
  std::unique_ptr<InitSandbox> sandbox = shape ? spares_.take<InitSandbox>(*shape) : nullptr;
  if (!sandbox || !sandbox->refresh(planned)) sandbox = runtime_->prepare(planned);
  sandbox->start(spec);
  if (shape && !spec.inspection) spares_.order(*shape);  // No other run has this one's authority.
  return sandbox;
}

}  // namespace postern
