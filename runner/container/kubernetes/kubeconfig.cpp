#include "runner/container/kubernetes/kubeconfig.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/json/serialize.hpp>

#include "allowlist/base64.hpp"
#include "allowlist/target.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/container/common/engine_api.hpp"
#include "runner/container/kubernetes/yaml.hpp"

namespace postern {
namespace {

namespace json = boost::json;

constexpr size_t max_kubeconfig_bytes = size_t{16} << 20;
constexpr std::chrono::minutes plugin_time{1};

ClusterAccess from_service_account() {
  const std::string folder = "/var/run/secrets/kubernetes.io/serviceaccount/";
  ClusterAccess access{variable("KUBERNETES_SERVICE_HOST"),
                       parse_number<uint16_t>(variable("KUBERNETES_SERVICE_PORT")).value_or(443)};
  access.tls = {.authorities = read_file(folder + "ca.crt", max_kubeconfig_bytes), .server_name = access.host};
  access.token = trim(read_file(folder + "token", max_kubeconfig_bytes));
  return access;
}

class Kubeconfig {
 public:
  explicit Kubeconfig(std::string path)
      : path_(std::move(path)), root_(parse_yaml(read_file(path_, max_kubeconfig_bytes), path_)) {}

  ClusterAccess current() const {
    const json::value& context = named("context", text_at(root_, "/current-context"));
    const json::value& cluster = named("cluster", text_at(context, "/cluster"));
    const json::value& user = named("user", text_at(context, "/user"));
    for (const std::string key : {"insecure-skip-tls-verify", "proxy-url", "auth-provider", "username", "as"}) {
      for (const json::value* entry : {&value_at(cluster, '/' + key), &value_at(user, '/' + key)}) {
        if (!entry->is_null() && *entry != false && *entry != "") fail("Postern does not support " + key);
      }
    }
    ClusterAccess access = at_server(text_at(cluster, "/server"));
    const std::string server_name = text_at(cluster, "/tls-server-name");
    access.tls = {content(cluster, "certificate-authority"), content(user, "client-certificate"),
                  content(user, "client-key"), server_name.empty() ? access.host : server_name};
    const std::string token_file = text_at(user, "/tokenFile");
    access.token = token_file.empty() ? text_at(user, "/token")
                                      : std::string(trim(read_file(beside(token_file), max_kubeconfig_bytes)));
    if (value_at(user, "/exec").is_object()) ask_plugin(value_at(user, "/exec"), access);
    if (printable(access.token, max_kubeconfig_bytes) != access.token) fail("the token is not one line of text");
    return access;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const { throw Error(path_ + ": " + problem); }

  std::string beside(const std::string& file) const {
    return file.starts_with('/') ? file : parent_of(path_) + '/' + file;
  }

  const json::value& named(const std::string& kind, const std::string& name) const {
    for (const json::value& entry : list_at(root_, '/' + kind + 's')) {
      if (text_at(entry, "/name") == name) return value_at(entry, '/' + kind);
    }
    fail(name.empty() ? "no " + kind + " is chosen" : "there is no " + kind + ' ' + quote(name));
  }

  std::string content(const json::value& entry, const std::string& key) const {
    const std::string file = text_at(entry, '/' + key);
    const std::optional<std::string> bytes = from_base64(trim(text_at(entry, '/' + key + "-data")));
    if (!bytes) fail(key + "-data is not base64");
    return bytes->empty() && !file.empty() ? read_file(beside(file), max_kubeconfig_bytes) : *bytes;
  }

  ClusterAccess at_server(std::string_view url) const {
    if (!url.starts_with("https://")) fail("the server must be an https URL");
    url.remove_prefix(8);
    const ParsedTarget parsed = parse_authority(take_until(url, '/'), 443);
    const auto* target = std::get_if<Target>(&parsed);
    if (target == nullptr) fail("the server's URL has no valid host");
    ClusterAccess access{target->host.address() ? target->host.address()->text() : target->host.text(),
                         target->port};
    for (const std::string_view name : split(url, "/")) access.path_prefix += '/' + printable(name);
    return access;
  }

  // The protocol of client.authentication.k8s.io, as the managed clusters use it.
  void ask_plugin(const json::value& plugin, ClusterAccess& access) const {
    const std::string command = text_at(plugin, "/command");
    Program program{{"/usr/bin/env", "--"}, current_environment(), {}};
    for (const json::value& entry : list_at(plugin, "/env"))
      program.arguments.push_back(text_at(entry, "/name") + '=' + text_at(entry, "/value"));
    program.arguments.push_back("KUBERNETES_EXEC_INFO=" +
                                json::serialize(json::object{{"apiVersion", text_at(plugin, "/apiVersion")},
                                                             {"kind", "ExecCredential"},
                                                             {"spec", json::object{{"interactive", false}}}}));
    program.arguments.push_back(command.find('/') == std::string::npos ? command : beside(command));
    for (const json::value& argument : list_at(plugin, "/args"))
      program.arguments.push_back(argument.is_string() ? text_at(argument, "") : json::serialize(argument));
    const Fd null = open_file("/dev/null", O_RDONLY);
    Pipe output = make_pipe();
    program.descriptors = {null.get(), output.write.get(), STDERR_FILENO};
    Child child = spawn(program);
    output.write.reset();
    const Deadline deadline = Clock::now() + plugin_time;
    const std::string answer = read_up_to(output.read.get(), max_kubeconfig_bytes, deadline);
    if (child.wait(deadline) != 0) fail("the credential plugin " + quote(command) + " failed");
    const json::value credential = value_at(parse_yaml(answer, command), "/status");
    access.token = text_at(credential, "/token");
    if (text_at(credential, "/clientKeyData").empty()) return;
    access.tls.certificate = text_at(credential, "/clientCertificateData");
    access.tls.key = text_at(credential, "/clientKeyData");
  }

  std::string path_;
  json::value root_;
};

}  // namespace

ClusterAccess find_cluster(const std::string& kubeconfig) {
  if (!kubeconfig.empty()) return Kubeconfig{kubeconfig}.current();
  const std::string listed = variable("KUBECONFIG");
  if (const auto files = split(listed, ":"); !files.empty()) return Kubeconfig{std::string(files[0])}.current();
  if (!variable("KUBERNETES_SERVICE_HOST").empty()) return from_service_account();
  const std::string usual = variable("HOME") + "/.kube/config";
  if (!exists(usual)) throw Error("there is no ~/.kube/config; name a cluster with --kubeconfig or KUBECONFIG");
  return Kubeconfig{usual}.current();
}

}  // namespace postern
