#include <sys/socket.h>

#include <boost/json/serialize.hpp>
#include <future>

#include "proxy/http/explain.hpp"
#include "runner/container/common/container_channel.hpp"
#include "runner/container/kubernetes/fence_check.hpp"
#include "runner/container/kubernetes/kubeconfig.hpp"
#include "runner/container/kubernetes/pod.hpp"
#include "runner/container/kubernetes/pod_limits.hpp"
#include "runner/container/kubernetes/pod_rules.hpp"
#include "runner/container/kubernetes/yaml.hpp"
#include "tests/support/support.hpp"

namespace postern::test {
namespace {

struct TwoStreams {
  Fd first;
  Fd second;
};

Deadline soon() { return Clock::now() + std::chrono::seconds{20}; }

Wire wire_over(Fd socket) { return {duplicate(socket.get()), std::move(socket)}; }

std::string frame(char kind, uint32_t stream, const std::string& payload) {
  const std::array<uint32_t, 2> numbers{stream, static_cast<uint32_t>(payload.size())};
  return kind + std::string(reinterpret_cast<const char*>(numbers.data()), sizeof numbers) + payload;
}

}  // namespace

TEST_CASE("a stream that nobody reads holds up no other, and loses nothing at the end") {
  auto [near, far] = make_socket_pair();
  std::pair<Channel, Channel> inner = Channel::make_pair();
  Multiplexer inside{Multiplexer::Side::inside, wire_over(std::move(far)), std::move(inner.first)};
  auto carried = std::async(std::launch::async, [&] { inside.run(); });
  ContainerChannel line{{std::move(near)}, nullptr};

  Pipe stalled = make_pipe();
  Pipe lively = make_pipe();
  REQUIRE(inner.second.send<TwoStreams>({duplicate(stalled.read.get()), duplicate(lively.read.get())}));
  const TwoStreams ready = line.channel().receive<TwoStreams>(soon()).value();
  const std::string flood(size_t{8} << 20, 'f');
  auto written = std::async(std::launch::async, [&, end = std::move(stalled.write)]() mutable {
    return write_all(Fd{end.release()}.get(), flood);
  });
  CHECK(written.wait_for(std::chrono::milliseconds{200}) == std::future_status::timeout);
  REQUIRE(write_all(lively.write.get(), "through"));
  lively.write.reset();
  CHECK(read_up_to(ready.second.get(), 100, soon()) == "through");

  inner.second.close();
  CHECK((read_up_to(ready.first.get(), SIZE_MAX, soon()) == flood));
  CHECK_FALSE(line.channel().receive_packet(soon()).has_value());
  CHECK(line.hang_up().empty());
  carried.get();
}

TEST_CASE("a container that breaks the multiplexer's rules loses its line") {
  const std::string opening = frame('M', 1, std::string("\1\0\0\0", 4) + "any message");
  const std::string window(Multiplexer::window_bytes, 'x');
  for (const std::string& abuse : {frame('D', 1, window) + frame('D', 1, window) + frame('D', 1, window), opening,
                                   frame('W', 1, "\xff\xff\xff\x7f"), frame('M', 3, "\xff\xff\xff\xffwords"),
                                   frame('D', 1, std::string(size_t{2} << 20, 'x'))}) {
    auto [near, far] = make_socket_pair();
    ContainerChannel line{{std::move(near)}, nullptr};
    const std::string bytes = opening + abuse;
    ::send(far.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    const Packet opened = line.channel().receive_packet(soon()).value();
    CHECK_FALSE(line.channel().receive_packet(soon()).has_value());
    CHECK(line.hang_up() == Has{"broke Postern's protocol"});
  }
}

TEST_CASE("YAML is read as people save it, and what is endless is refused") {
  const auto read = [](const std::string& text) { return boost::json::serialize(parse_yaml(text, "a.yaml")); };
  CHECK(read("\xEF\xBB\xBF"
             "a: [1, '1', true, 0644, ~]\r\n\r\nb: &x {c: d}\r\ne: *x\r\n") ==
        R"({"a":[1,"1",true,420,null],"b":{"c":"d"},"e":{"c":"d"}})");
  CHECK(error_of([&] { read("a: 1\nb: [\n"); }) == Has{"a.yaml:"});
  CHECK(error_of([&] { read("&a [*a, *a]"); }) == Has{"too deeply"});
}

TEST_CASE("a kubeconfig gives the server and the token, and may not switch checks off") {
  const TempFolder folder;
  const auto read = [&](const std::string& cluster) {
    return find_cluster(folder.write("config",
                                     "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
                                     "users: [{name: u, user: {token: secret}}]\nclusters: [{name: c, cluster: {" +
                                         cluster + "}}]"));
  };
  const ClusterAccess access = read("server: 'https://[2001:db8::1]:6443/k8s/one/'");
  CHECK(access.host + ' ' + std::to_string(access.port) + ' ' + access.path_prefix + ' ' + access.token ==
        "2001:db8::1 6443 /k8s/one secret");
  CHECK(error_of([&] { read("server: 'http://a.test'"); }) == Has{"https"});
  CHECK(error_of([&] { read("server: 'https://a.test', insecure-skip-tls-verify: true"); }) ==
        Has{"does not support"});
}

TEST_CASE("a Pod that the cluster has opened up is found out") {
  CHECK(find_unsafe_setting(read_pod_template("")).empty());
  const auto flaw_after = [](const char* key, const std::string& addition) {
    boost::json::value pod = read_pod_template("");
    boost::json::value& part = pod.at("spec").as_object()[key];
    (part.is_array() ? part.get_array().emplace_back(nullptr) : part) = parse_yaml(addition, "addition");
    return find_unsafe_setting(pod);
  };
  CHECK(flaw_after("shareProcessNamespace", "true") == Has{"shareProcessNamespace"});
  CHECK(flaw_after("automountServiceAccountToken", "true") == Has{"automount"});
  CHECK(flaw_after("containers", "name: mesh") == Has{"beside"});
  CHECK(flaw_after("volumes", "{name: cloud-token, projected: {}}") == Has{"cloud-token"});
  CHECK(flaw_after("volumes", "{name: key, secret: {}}") == Has{"credential"});

  const auto flaw_with = [](const char* key, const std::string& value) {
    boost::json::value pod = read_pod_template("");
    pod.at("spec").at("containers").at(0).as_object()[key] = parse_yaml(value, "value");
    return find_unsafe_setting(pod);
  };
  CHECK(flaw_with("env", "[{name: A, value: b}]").empty());
  CHECK(flaw_with("env", "[{name: A, valueFrom: {}}]") == Has{"credentials"});
  CHECK(flaw_with("envFrom", "[{secretRef: {}}]") == Has{"credentials"});
  CHECK(flaw_with("command", "[/wrapper, /sandbox/init, --pod]") == Has{"not sandbox-init"});
  CHECK(flaw_with("securityContext", "{runAsUser: 65520}") == Has{"read-only"});
}

TEST_CASE("under gVisor, the whole Pod is held to the limits that were asked for") {
  RunSpec spec;
  spec.sandbox.limits.time = 1min;
  spec.sandbox.limits.memory_bytes = 200 << 20;
  spec.sandbox.limits.cpus = 0.1;
  const boost::json::value pod = stamp_pod(read_pod_template(""), "name", spec, {});
  CHECK(limits_of(pod, false).cpus == 0.1);
  CHECK(limits_of(pod, true).cpus == 1.1);
  const Limits shared = limits_of(with_limits_shared(pod, spec.sandbox.limits), true);
  CHECK(shared.cpus == 0.1);
  CHECK(shared.memory_bytes == spec.sandbox.limits.memory_bytes);

  spec.sandbox.limits.disk_bytes = 4 << 20;
  boost::json::value on_disk = read_pod_template("");
  on_disk.at("spec").at("volumes").at(1).at("emptyDir").as_object().erase("medium");
  CHECK(error_of([&] { stamp_pod(on_disk, "name", spec, {}); }) == Has{"--disk cannot be enforced"});
}

TEST_CASE("a template of the first release gets the mount that its door needs") {
  boost::json::value old = read_pod_template("");
  old.at("spec").at("containers").at(1).at("volumeMounts") = parse_yaml("[{name: own, mountPath: /own}]", "mounts");
  RunSpec spec;
  spec.sandbox.limits.time = 1min;
  for (const boost::json::value& pod : {old, read_pod_template("")}) {
    CHECK(boost::json::serialize(stamp_pod(pod, "name", spec, {}).at_pointer("/spec/containers/1/volumeMounts"))
              .ends_with(pod == old ? R"("/own"},{"name":"sandbox","mountPath":"/sandbox"}])"
                                    : R"([{"name":"sandbox","mountPath":"/sandbox"}])"));
  }
}

TEST_CASE("a limit that the cluster has raised, or its runtime has dropped, is refused with what to do") {
  RunSpec spec;
  spec.sandbox.limits = {.memory_bytes = 200 << 20, .disk_bytes = 4 << 20, .time = 1min};
  const Limits& asked = spec.sandbox.limits;
  const boost::json::value stamped = stamp_pod(read_pod_template(""), "name", spec, {});
  const auto hold = [&](const boost::json::value& pod, const std::optional<DiskUse>& shared_memory) {
    Evidence evidence;
    evidence.runtime = "runsc";
    evidence.container.emplace();
    hold_pod_to_limits(pod, {{}, {{"/dev/shm", shared_memory}}}, asked, evidence);
  };
  const boost::json::value pod = with_limits_shared(stamped, asked);
  CHECK_NOTHROW(hold(pod, DiskUse{4 << 20}));
  CHECK(error_of([&] { hold(pod, std::nullopt); }) == Has{"does not hold /dev/shm to --disk"});
  CHECK(error_of([&] { hold(stamped, DiskUse{4 << 20}); }) == Has{"raised the Pod's --memory to 328M; ask for"});
}

TEST_CASE("a Pod's grant has its hosts, and its own proxy the rules about requests") {
  const auto granted = [](const std::vector<std::string>& rules, const std::vector<std::string>& most = {}) {
    ListReader reader;
    reader.add_rules(most, "ceiling");
    const PodRules plan = plan_pod_rules(rules, {}, most.empty() ? nullptr : reader.finish(), {});
    return join(plan.granted, " ") + " | " + join(plan.scope.hosts(), " ");
  };
  CHECK(granted({"a.test", "!b.test"}) == "a.test !b.test | ");
  CHECK(granted({"GET *.a.test:8443/v1/**", "!DELETE b.test", "git-fetch c.test/x"}) ==
        "*.a.test:8443 c.test | a.test b.test c.test");
  CHECK(granted({"GET [2001:db8::1]:80"}) == Has{"2001:db8::1/128:80 | "});
  CHECK(granted({"@go"}).ends_with(" | "));
  CHECK(error_of([&] { granted({"!POST 203.0.113.0/24"}); }) == Has{"cannot be enforced in a Pod"});

  const std::vector<std::string> ceiling{".a.test", "b.test", "!no.a.test", "!no.b.test", "!203.0.113.9"};
  CHECK(granted({"*.a.test", "beyond.test"}, ceiling) == "*.a.test !no.a.test !203.0.113.9 | ");
  CHECK(granted({"*:*"}, ceiling) == Has{".a.test b.test !no.a.test !no.b.test !203.0.113.9"});
  CHECK(granted({"a.test"}, {"a.test", "!POST a.test"}) == "a.test | a.test");
  CHECK(granted({"*:*"}, {"GET a.test"}) == "a.test | a.test");
}

TEST_CASE("only an answer that follows a lookup shows that a cluster's proxy can resolve") {
  const auto problem = [](Reason reason) {
    return problem_with_lookup(explain(reason, std::nullopt, "", "").to_bytes(false, false));
  };
  CHECK(problem(Reason::dns_error).empty());
  CHECK(problem(Reason::private_address).empty());
  CHECK(error_of([&] { problem(Reason::dns_timeout); }) == Has{"the proxy cannot resolve names"});
  CHECK(problem(Reason::overloaded) == Has{"has not shown that it can resolve names: HTTP/1.1 503"});
  CHECK(problem(Reason::not_listed) == Has{"has not shown"});
  CHECK(problem_with_lookup("") == Has{"it closed the connection"});
  CHECK(problem_with_lookup("cannot connect to 10.0.0.1:3128") == Has{"cannot connect"});
}

}  // namespace postern::test
