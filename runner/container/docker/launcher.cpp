#include "runner/container/docker/launcher.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/container/common/own_program.hpp"
#include "runner/container/common/sandbox.hpp"
#include "runner/container/common/survey.hpp"
#include "runner/container/docker/description.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/sandbox/environment.hpp"
#include "runner/spec/gvisor.hpp"

namespace postern {
namespace {

namespace json = boost::json;

// An engine drops, with a mere warning, a limit that its kernel cannot enforce. These are the ones that it has
// kept.
void hold_to_limits(const Limits& asked, const json::value& kept, Evidence& evidence) {
  Limits& limits = evidence.container->limits;
  if (const uint64_t bytes = number_at(kept, "/Memory")) limits.memory_bytes = bytes;
  if (const uint64_t pids = number_at(kept, "/PidsLimit")) limits.pids = pids;
  if (const uint64_t billionths = number_at(kept, "/NanoCpus")) limits.cpus = static_cast<double>(billionths) / 1e9;
  const auto require = [&](bool is_kept, bool was_asked, const std::string& name) {
    if (is_kept) return;
    if (was_asked) throw Refusal(ErrorCode::limit_unavailable, "this Docker engine cannot enforce --" + name);
    evidence.degraded_reasons.push_back("no_" + name + "_limit: this Docker engine cannot enforce one");
  };
  require(limits.memory_bytes.has_value(), asked.memory_bytes.has_value(), "memory");
  require(limits.pids.has_value(), asked.pids.has_value(), "pids");
  require(limits.cpus || !asked.cpus, true, "cpus");
  require(!limits.memory_bytes || number_at(kept, "/MemorySwap") == *limits.memory_bytes, false, "swap");
}

void note_unbounded_shares(const RunSpec& spec, const View& view, Evidence& evidence) {
  for (const View::Mount& mount : view.mounts) {
    if (!mount.writable) continue;
    if (spec.sandbox.limits.disk_bytes)
      throw Refusal(ErrorCode::limit_unavailable, "Docker cannot enforce --disk on " + printable(mount.path) +
                                                      "; share that with --ro, or leave --disk out");
    evidence.degraded_reasons.push_back("no_project_quota: nothing bounds " + printable(mount.path));
  }
}

// runsc cannot mount over a socket or a pipe, and Docker does not always tell whether it lets sockets through.
void refuse_what_gvisor_cannot_hide(const View& view) {
  for (const View::Mount& mount : view.mounts) {
    for (const Guard& guard : mount.guards) {
      const std::string path = mount.source + '/' + guard.path;
      const auto status = guard.kind == Guard::Kind::hidden ? stat_at(path, AT_SYMLINK_NOFOLLOW) : std::nullopt;
      if (status && (S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode)))
        throw Refusal(ErrorCode::bad_request,
                      quote(path) + " would be a way out, and Docker cannot hide it from gVisor; remove it");
    }
  }
}

bool uses_kernels_stack(const json::value& runsc) {
  const std::string arguments = json::serialize(value_at(runsc, "/runtimeArgs"));
  return arguments.find("network=host") != std::string::npos ||
         arguments.find(R"(network","host)") != std::string::npos;
}

EngineFacts read_facts(const json::value& info) {
  const std::string options = json::serialize(value_at(info, "/SecurityOptions"));
  return {value_at(info, "/Runtimes/runsc"),
          options.find("name=rootless") != std::string::npos || options.find("name=userns") != std::string::npos};
}

void refuse_writable_shares(const SandboxSpec& spec) {
  if (const auto share = std::ranges::find_if(spec.shares, &Share::writable); share != spec.shares.end()) {
    throw Refusal(ErrorCode::bad_request,
                  "this Docker engine is rootless or remaps users, so the workload could not write to " +
                      quote(share->path) + "; use --workspace, which is copied in and back, or --ro");
  }
}

}  // namespace

DockerLauncher::DockerLauncher(const HostSettings& host, ProxyProcess* proxy)
    : image_(host.image), profile_(host.resources.profile), proxy_(proxy) {}

std::unique_ptr<Sandbox> DockerLauncher::build(const RunSpec& asked) {
  RunSpec spec = asked;
  refuse_learning_in(profile_, spec);
  const json::value image = api_.call({"GET", "/images/" + percent_encoded(image_) + "/json"}, true);
  if (image.is_null())
    throw Refusal(ErrorCode::image_unavailable,
                  "Docker has no image " + quote(image_) + ", and Postern pulls none; `docker pull` it first");
  Evidence evidence;
  evidence.profile = profile_;
  evidence.hashes = embedded_hashes();
  evidence.hashes["workloadImage"] = digest_of_image(text_at(image, "/Id"));
  const EngineFacts engine = read_facts(api_.call({"GET", "/info"}));
  const json::value& runsc = engine.runsc;
  evidence.hashes["runtimeSettings"] = sha256(json::serialize(runsc));
  if (const std::string program = text_at(runsc, "/path"); program.starts_with('/') && exists(program))
    evidence.hashes.merge(gvisor_hashes(program));
  if (runsc.is_null())
    evidence.degraded_reasons.push_back(do_without_gvisor(profile_, "Docker has no runtime named runsc"));
  if (!runsc.is_null()) require_memory_for_gvisor(spec.sandbox.limits);
  if (uses_kernels_stack(runsc))
    evidence.degraded_reasons.emplace_back("kernel_network_stack: Docker starts runsc with --network=host");

  // A mounted workspace has no bound, and only its owner can write to it.
  const bool copies = !spec.sandbox.workspace.empty() && (engine.maps_users || profile_ == Profile::production);
  auto workspace = copies ? std::make_unique<WorkspaceCopy>(spec) : nullptr;
  if (engine.maps_users) refuse_writable_shares(spec.sandbox);
  if (spec.sandbox.workspace_is_managed && !spec.sandbox.workspace.empty() && ::geteuid() == 0)
    checked(::chown(spec.sandbox.workspace.c_str(), workload_user_under_root, workload_user_under_root),
            "hand over", spec.sandbox.workspace);
  View view = plan_view_over_image(spec.sandbox);
  if (workspace) view.files.push_back(workspace->git_settings());
  if (wants_own_program(spec.sandbox)) {
    for (const auto& [path, source] : own_program_files()) view.mounts.push_back({source, path});
  }
  note_unbounded_shares(spec, view, evidence);
  if (!runsc.is_null()) refuse_what_gvisor_cannot_hide(view);
  SourceWatch guards{view};
  const bool has_proxy = spec.sandbox.network == NetworkMode::proxy_only;
  Container container{
      std::move(view), std::move(guards),
      has_proxy ? std::make_unique<RunNetwork>(container_proxy(), *proxy_) : std::make_unique<RunNetwork>(Fd{}),
      OwnedContainer{reaper_}};
  container.workspace = std::move(workspace);
  const std::string& name = container.owned.name();
  const std::string path = "/containers/" + name;
  api_.call({"POST", "/containers/create?name=" + name,
             json::serialize(describe_container(spec, container.view, image, engine))});
  api_.call({"PUT", path + "/archive?path=" + init::own_folder, archive_own_folder(container.view), "",
             "application/x-tar"});
  evidence.container = {"docker", name, image_, text_at(image, "/Id")};
  hold_to_limits(spec.sandbox.limits, value_at(api_.call({"GET", path + "/json"}), "/HostConfig"), evidence);
  refuse_degraded_in(profile_, evidence.degraded_reasons);

  Attachment attachment = api_.attach(name);
  api_.call({"POST", path + "/start"});
  RunNetwork* network = container.network.get();
  network->open(spec, evidence);
  container.line = std::make_unique<ContainerChannel>(
      std::move(attachment), [network, has_proxy] { return has_proxy ? network->dial_proxy() : Fd{}; });
  survey_container(*container.line, container.view.writable_paths(), container.view.workspace_is_tmpfs, evidence);
  if (!runsc.is_null() && evidence.runtime != "runsc") throw Error("what Docker calls runsc is not gVisor");
  if (evidence.process.default_route) throw Error("the sandbox is not as it must be: it has a default route");
  evidence.network = network->evidence();
  container.evidence = std::move(evidence);
  return std::make_unique<ContainerSandbox>(spec, std::move(container));
}

}  // namespace postern
