#include "runner/container/kubernetes/launcher.hpp"

#include <sys/eventfd.h>

#include "allowlist/grant.hpp"
#include "base/error.hpp"
#include "runner/container/common/own_program.hpp"
#include "runner/container/kubernetes/door_call.hpp"
#include "runner/container/kubernetes/pod.hpp"
#include "runner/container/kubernetes/pod_limits.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/spec/gvisor.hpp"
#include "runner/view/trust.hpp"

namespace postern {
namespace {

void refuse_host_paths(const SandboxSpec& spec) {
  if (!spec.shares.empty())
    throw Refusal(ErrorCode::bad_request,
                  "a Pod is given a copy of the workspace and nothing else of this machine, so it cannot have " +
                      quote(spec.shares[0].path));
  for (const Tool& tool : spec.tools) {
    if (tool.kind == Tool::Kind::link || tool.path == shell::program_path) continue;
    throw Refusal(ErrorCode::bad_request,
                  "a Pod cannot be given " + quote(tool.path) + "; put it in the image, and link to it");
  }
}

door::AddFiles plan_files(const SandboxSpec& spec, const WorkspaceCopy* workspace) {
  door::AddFiles added{{}, {}, wants_own_program(spec)};
  View view;
  add_trust_files(view, spec);
  if (workspace != nullptr) view.files.push_back(workspace->git_settings());
  for (View::File& file : view.files) added.files[file.path] = std::move(file.content);
  for (const Tool& tool : spec.tools) {
    if (tool.kind == Tool::Kind::link) added.links[tool.path] = tool.source;
  }
  return added;
}

std::optional<Traffic> ask_for_traffic(const std::shared_ptr<Channel>& door, bool is_last) {
  std::optional<std::optional<Traffic>> answer;
  try {
    if (door->fd() >= 0 && door->send<door::GetTraffic>({is_last}))
      answer = door->receive<std::optional<Traffic>>(Clock::now() + std::chrono::seconds{30});
  } catch (const Error&) {
    // The evidence then has none.
  }
  if (is_last || !answer) door->close();
  return answer.value_or(std::nullopt);
}

}  // namespace

KubernetesLauncher::KubernetesLauncher(HostSettings host, const std::optional<EgressSettings>& egress)
    : host_(std::move(host)),
      lists_(egress ? egress->proxy.lists : ListSettings{}),
      shared_rules_(egress ? egress->shared->rules() : std::vector<std::string>{}),
      further_authorities_(
          refusing_as(ErrorCode::bad_request,
                      [&] { return egress ? read_certificates(egress->proxy.authority_files) : Certificates{}; })),
      spares_({host_.spares, host_.spares, spare_lifetime}, [this](const SandboxSpec& shape) {
        RunSpec spec;
        spec.id = "spare";
        spec.sandbox = shape;
        spec.stops = {closing_.get()};
        return starter_.start(spec);
      }) {}

KubernetesLauncher::~KubernetesLauncher() { ::eventfd_write(closing_.get(), 1); }

void KubernetesLauncher::set_ceiling(std::shared_ptr<const Allowlist> ceiling) {
  const std::lock_guard lock{mutex_};
  ceiling_ = std::move(ceiling);
}

PodRules KubernetesLauncher::plan_rules(const RunSpec& spec, const CeilingList& ceiling) const {
  if (!host_.cluster.signing_key)
    throw Refusal(ErrorCode::bad_request,
                  "a Pod with a network needs --signing-key FILE, whose public half the cluster's proxy has");
  if (ceiling && !*ceiling) throw Refusal(ErrorCode::allowlist_error, "the ceiling is broken");
  std::vector<std::string> rules = shared_rules_;
  rules.insert(rules.end(), spec.allow.begin(), spec.allow.end());
  return refusing_as(ErrorCode::bad_request, [&] {
    PodRules plan = plan_pod_rules(rules, spec.credentials, ceiling.value_or(nullptr), lists_);
    sign(spec, plan, std::nullopt);  // It may be too large.
    return plan;
  });
}

std::string KubernetesLauncher::sign(const RunSpec& spec, const PodRules& rules,
                                     const std::optional<Address>& client) const {
  const auto expiry = std::chrono::system_clock::now() + ContainerChannel::answer_time + transfer::timeout +
                      spec.sandbox.limits.time.value();
  return sign_grant({spec.id, rules.granted, std::chrono::ceil<std::chrono::seconds>(expiry), client, {}},
                    host_.cluster.signing_key.value());
}

// Runs that differ only in their time limits can take each other's spares.
SandboxSpec KubernetesLauncher::shape_of(const SandboxSpec& spec) const {
  SandboxSpec shape;
  shape.network = spec.network;
  shape.limits = spec.limits;
  shape.limits.pids.reset();
  shape.limits.time = spare_lifetime + std::max<std::chrono::milliseconds>(spec.limits.time.value(),
                                                                           deadline_of(starter_.pod_template()));
  return shape;
}

std::unique_ptr<FencedPod> KubernetesLauncher::take_pod(const RunSpec& spec) {
  const SandboxSpec shape = shape_of(spec.sandbox);
  std::unique_ptr<FencedPod> pod = spares_.take<FencedPod>(shape);
  if (!pod || !starter_.can_still_serve(*pod)) pod = starter_.start(spec);
  // A Pod takes long to start, so the spares grow in number, up to half the places for one shape.
  spares_.order(shape);
  if (2 * spares_.count() < host_.spares) spares_.order(shape);
  return pod;
}

void KubernetesLauncher::open_network(FencedPod& pod, const PodRules& rules, const CeilingList& ceiling,
                                      RunSpec& spec, Container& container) const {
  Evidence& evidence = container.evidence;
  evidence.network.proxy = pod.endpoints.proxy;
  const door::ProxyAccess access{pod.endpoints.proxy.value(),
                                 sign(spec, rules, evidence.container.value().address)};
  spec.sandbox.authorities = further_authorities_;
  if (rules.scope.is_empty()) return void(ask_door(*container.line, door::StartRelay{access}));

  auto started = ask_door<door::OwnProxyStarted>(
      *container.line,
      door::StartOwnProxy{access, spec.id, rules.all, ceiling ? std::optional{(*ceiling)->rules()} : std::nullopt,
                          rules.scope, std::exchange(spec.credentials, {}),
                          system_authorities(further_authorities_)});
  spec.sandbox.authorities.push_back(std::move(started.authority));
  evidence.network.inspectable = std::move(started.inspectable);
  for (const Placeholder& each : started.placeholders) {
    spec.sandbox.placeholders[each.name] = each.text;
    evidence.network.credentials[each.name] = each.hosts;
  }
  for (const auto& [name, confinement] : started.helpers) note_helper(evidence, name, confinement);
  container.doors_traffic = std::bind_front(ask_for_traffic, std::make_shared<Channel>(std::move(started.channel)));
}

std::unique_ptr<Sandbox> KubernetesLauncher::build(const RunSpec& asked) {
  RunSpec spec = asked;
  if (!spec.sandbox.limits.time) spec.sandbox.limits.time = deadline_of(starter_.pod_template());
  refuse_host_paths(spec.sandbox);
  std::unique_lock lock{mutex_};
  const CeilingList ceiling = ceiling_;
  lock.unlock();
  std::optional<PodRules> rules;
  if (spec.sandbox.network == NetworkMode::proxy_only) rules = plan_rules(spec, ceiling);
  auto workspace = spec.sandbox.workspace.empty() ? nullptr : std::make_unique<WorkspaceCopy>(spec);

  const std::unique_ptr<FencedPod> pod = take_pod(spec);
  View view;
  view.scratch = scratch_folders();
  view.workspace_is_tmpfs = true;
  SourceWatch guards{view};
  Container container{std::move(view), std::move(guards),   nullptr, std::move(pod->owned), std::move(pod->line),
                      pod->evidence,   std::move(workspace)};
  Evidence& evidence = container.evidence;
  require_hashes(spec, evidence);  // Before the door is given a credential.
  evidence.network = {spec.sandbox.network, std::nullopt, false, std::nullopt};
  if (rules) open_network(*pod, *rules, ceiling, spec, container);
  ask_door(*container.line, plan_files(spec.sandbox, container.workspace.get()));
  ask_door(*container.line, door::Admit{});

  const WritableFolders writable =
      survey_container(*container.line, container.view.writable_paths(), true, evidence);
  if (evidence.runtime != "runsc") {
    evidence.degraded_reasons.push_back(pod->no_gvisor.empty()
                                            ? do_without_gvisor(evidence.profile, "the Pod's runtime is not gVisor")
                                            : pod->no_gvisor);
  }
  hold_pod_to_limits(pod->object, writable, spec.sandbox.limits, evidence);
  refuse_degraded_in(evidence.profile, evidence.degraded_reasons);
  throw_if_cancelled(spec);
  return std::make_unique<ContainerSandbox>(spec, std::move(container));
}

}  // namespace postern
