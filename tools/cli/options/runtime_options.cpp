#include "tools/cli/options/runtime_options.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "tools/cli/options/keys.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

using Names = std::set<std::string_view>;

const Names of_clusters{"kubeconfig",    "namespace", "signing-key", "pod-template",
                        "postern-image", "proxy",     "cluster-dns", "start-timeout"};
const Names of_this_host{"io",       "cgroup", "runsc",   "bwrap",  "bwrap-sha256",
                         "chromium", "spares", "project", "review", "hide"};

// All others are about this machine's files or about the proxy, which in a cluster has settings of its own.
const Names for_pods_too{"runtime",
                         "image",
                         "profile",
                         "id",
                         "evidence",
                         "attest",
                         "attest-key",
                         "allow",
                         "allowlist",
                         "presets",
                         "network",
                         "env",
                         "secret",
                         "timeout",
                         "memory",
                         "cpus",
                         "disk",
                         "port",
                         "ready-timeout",
                         "listen",
                         "socket",
                         "state",
                         "gate",
                         "executables",
                         "max-runs",
                         "max-queued",
                         "queue-timeout",
                         "max-output",
                         "keep-results",
                         "config",
                         "quiet",
                         "publish",
                         "workspace",
                         "project",
                         "review",
                         "hide",
                         "credential",
                         "ca",
                         "pids",
                         "spares",
                         "ceiling",
                         "max-sessions",
                         "max-session-runs",
                         "max-workspaces",
                         "image-program"};

bool honours(RuntimeKind runtime, std::string_view option) {
  if (runtime == RuntimeKind::kubernetes) return of_clusters.contains(option) || for_pods_too.contains(option);
  if (of_clusters.contains(option)) return false;
  return runtime == RuntimeKind::docker ? !of_this_host.contains(option) : !option.starts_with("image");
}

Address parse_one_address(const std::string& text) {
  if (const auto address = parse_address(trim(text))) return *address;
  throw Error(quote(text) + " is not an IP address");
}

std::chrono::milliseconds parse_start_time(const std::string& text) {
  const std::chrono::milliseconds time = parse_duration(text);
  if (time > std::chrono::hours{1}) throw Error(quote(text) + " is more than an hour");
  return time;
}

}  // namespace

Options image_options(HostSettings& host) {
  ClusterSettings& cluster = host.cluster;
  Option key = parsed_option("signing-key", "FILE", "Kubernetes: signs each run's grant", cluster.signing_key,
                             read_private_key);
  key.traits = Option::is_path;
  return {text_option("image", "REF", "The workload's image, for docker and kubernetes", host.image),
          text_option("kubeconfig", "FILE", "Kubernetes: the cluster [KUBECONFIG, our Pod's, or ~/.kube/config]",
                      cluster.kubeconfig, Option::is_path),
          text_option("namespace", "NAME", "Kubernetes: where Pods are made [postern]", cluster.space),
          key,
          text_option("postern-image", "REF", "Kubernetes: Postern's own image [the template's]",
                      cluster.postern_image),
          text_option("pod-template", "FILE", "Kubernetes: in place of the built-in run-pod.yaml",
                      cluster.pod_template, Option::is_path),
          parsed_option("proxy", "ADDRESS:PORT", "Kubernetes: the proxy [the Service postern-proxy]", cluster.proxy,
                        parse_listen_address),
          parsed_list_option("cluster-dns", "ADDRESS",
                             "Kubernetes: a resolver that must be blocked [those of the cluster's Pods]",
                             cluster.dns, parse_one_address),
          parsed_option("start-timeout", "TIME", "Kubernetes: for a Pod to be scheduled and started [5m]",
                        cluster.start_time, parse_start_time)};
}

void note_given_options(Syntax& syntax, std::set<std::string>& given) {
  for (Option& option : syntax.options) {
    option.take = [&given, name = option.name, take = option.take](const std::string& text) {
      given.insert(name);
      take(text);
    };
  }
}

void refuse_unhonoured(const HostSettings& host, const ProxySettings& proxy, const std::set<std::string>& given) {
  const RuntimeKind runtime = runtime_of(host);
  if (takes_image(runtime) && proxy.is_transparent &&
      (given.contains("transparent") || given.contains("synthetic-range"))) {
    throw Refusal(
        ErrorCode::bad_request,
        fmt::format("the {} runtime cannot honour --{}: its containers have no link to Postern's gateway, so "
                    "programs there must use the proxy variables",
                    token(runtime), given.contains("transparent") ? "transparent on" : "synthetic-range"));
  }
  for (const std::string& option : given) {
    if (honours(runtime, option) || option == "transparent") continue;
    throw Refusal(ErrorCode::bad_request,
                  fmt::format("the {} runtime cannot honour --{}{}", token(runtime), option,
                              option.starts_with("image") ? ": it shows the host's /usr" : "; leave that out"));
  }
  require_image(host);
}

void require_image(const HostSettings& host) {
  if (const RuntimeKind runtime = runtime_of(host); takes_image(runtime) && host.image.empty())
    throw Refusal(ErrorCode::bad_request, fmt::format("the {} runtime needs --image", token(runtime)));
}

}  // namespace postern
