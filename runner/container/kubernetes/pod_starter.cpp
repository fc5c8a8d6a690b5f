#include "runner/container/kubernetes/pod_starter.hpp"

#include <boost/json/serialize.hpp>

#include "allowlist/grant.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "runner/container/common/survey.hpp"
#include "runner/container/kubernetes/door_call.hpp"
#include "runner/container/kubernetes/fence_check.hpp"
#include "runner/container/kubernetes/pod.hpp"
#include "runner/inside/protocol/rendezvous.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/spec/gvisor.hpp"
#include "runner/spec/launcher.hpp"

namespace postern {
namespace {

namespace json = boost::json;

// sandbox-init comes from Postern's image, so its hash is the door's to tell. The seccomp programs are ours.
std::map<std::string, std::string> greet(ContainerChannel& line) {
  constexpr const char* advice =
      "Postern's image in the Pod is of another version; name one that matches with --postern-image";
  door::Greeting greeting;
  try {
    greeting = ask_door<door::Greeting>(line, door::Greet{});
  } catch (const Error& error) {
    throw Error(std::string(error.what()) + "; it may be that " + advice);
  }
  if (greeting.version != door::protocol_version) throw Error(advice);
  std::map<std::string, std::string> hashes = embedded_hashes();
  hashes["runtime"] = printable(greeting.hashes["runtime"], 64);
  return hashes;
}

}  // namespace

PodStarter::PodStarter(const HostSettings& host)
    : host_(host),
      template_(refusing_as(ErrorCode::bad_request, [&] { return read_pod_template(host.cluster.pod_template); })),
      api_(host.cluster.kubeconfig, host.cluster.space) {
  if (host.cluster.is_long_lived) lease_.start();
}

// Returns why it is without gVisor, if that is known already.
std::string PodStarter::create(json::value pod, const Limits& limits) {
  const bool asks_for_gvisor = !text_at(pod, "/spec/runtimeClassName").empty();
  if (asks_for_gvisor) require_memory_for_gvisor(limits);
  try {
    api_.create_pod(asks_for_gvisor ? with_limits_shared(pod, limits) : pod);
    return {};
  } catch (const Error& error) {
    const std::string missing = "RuntimeClass \"" + text_at(pod, "/spec/runtimeClassName") + "\" not found";
    if (std::string_view{error.what()}.find(printable(missing)) == std::string::npos) throw;
  }
  std::string reason = do_without_gvisor(host_.resources.profile, "the cluster lacks the template's RuntimeClass");
  pod.at("spec").as_object().erase("runtimeClassName");
  api_.create_pod(pod);
  return reason;
}

json::value PodStarter::await_start(const std::string& name, const RunSpec& spec) {
  json::value pod;
  const auto runs = [&](const char* container) {
    return value_at(container_status(pod, container), "/state/running").is_object();
  };
  const bool has_started = api_.watch_pod(
      name, Clock::now() + host_.cluster.start_time, [&] { throw_if_cancelled(spec); },
      [&](const json::value& state) {
        pod = state;
        if (pod.is_null()) throw Error("the Pod was deleted before it started");
        if (const std::string flaw = find_unsafe_setting(pod); !flaw.empty())
          throw Error("the cluster has changed the Pod: " + flaw);
        if (text_at(pod, "/metadata/labels/postern-role") != role_for(spec.sandbox.network))
          throw Error("the cluster has changed the Pod's label postern-role");
        const std::string trouble = describe_pod_problem(pod);
        for (const char* permanent_error : {"ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}) {
          if (trouble.find(permanent_error) != std::string::npos)
            throw Refusal(ErrorCode::image_unavailable, trouble);
        }
        const bool has_ended = value_at(container_status(pod, "workload"), "/state/terminated").is_object() ||
                               number_at(pod, "/status/initContainerStatuses/0/state/terminated/exitCode") != 0;
        if (text_at(pod, "/status/phase") == "Failed" || has_ended)
          throw Error("the Pod failed to start: " + trouble);
        return runs("workload") && runs("door") && !text_at(pod, "/status/podIP").empty();
      });
  if (!has_started) throw Error("the Pod did not start within --start-timeout: " + describe_pod_problem(pod));
  return pod;
}

bool PodStarter::can_still_serve(FencedPod& pod) {
  return is_still_fenced(*pod.line, pod.endpoints) && endpoints_.find_canary() == pod.endpoints.canary;
}

std::unique_ptr<FencedPod> PodStarter::start(const RunSpec& spec) {
  auto pod = std::make_unique<FencedPod>(reaper_);
  const std::string& name = pod->owned.name();
  json::value planned = stamp_pod(template_, name, spec, host_);  // It may refuse, before the cluster is asked.
  pod->endpoints = endpoints_.find(spec.sandbox.network);
  planned.at("metadata").as_object()["ownerReferences"] = lease_.owner_references();
  pod->no_gvisor = create(std::move(planned), spec.sandbox.limits);
  const json::value& object = pod->object = await_start(name, spec);
  pod->line = std::make_unique<ContainerChannel>(api_.exec(name, "door", {"postern", "door", "enter"}), nullptr);

  Evidence& evidence = pod->evidence;
  evidence.profile = host_.resources.profile;
  evidence.hashes = greet(*pod->line);
  ContainerEvidence& container = evidence.container.emplace();
  container = {"kubernetes", name, host_.image, text_at(container_status(object, "workload"), "/imageID"),
               text_at(object, "/spec/nodeName")};
  container.address = address_in(object, "/status/podIP", "the Pod");
  container.node_address = parse_address(text_at(object, "/status/hostIP"));
  evidence.hashes["podTemplate"] = sha256(json::serialize(template_));
  evidence.hashes["workloadImage"] = digest_of_image(container.image_id);
  evidence.hashes["posternImage"] = digest_of_image(text_at(container_status(object, "door"), "/imageID"));

  std::string token;
  if (spec.sandbox.network == NetworkMode::proxy_only) {
    const auto expiry = std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now()) + rendezvous_time;
    token = sign_grant({name, {resolver_probe}, expiry, container.address, {}}, host_.cluster.signing_key.value());
  }
  container.blocked = check_fence(*pod->line, pod->endpoints, token, spec);
  if (endpoints_.find_canary() != pod->endpoints.canary)
    throw Error("the canary changed while the Pod was tried; try again");
  return pod;
}

}  // namespace postern
