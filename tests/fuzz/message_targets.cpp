// What Postern's processes, its callers and the container engines send.

#include <sys/socket.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "proxy/control/protocol.hpp"
#include "runner/attest/audit_check.hpp"
#include "runner/attest/envelope.hpp"
#include "runner/container/kubernetes/pod.hpp"
#include "runner/container/kubernetes/yaml.hpp"
#include "runner/inside/protocol/init_messages.hpp"
#include "runner/inside/protocol/multiplexer.hpp"
#include "service/api/request.hpp"
#include "service/api/result.hpp"
#include "service/api/result_text.hpp"
#include "service/e2b/multipart.hpp"
#include "service/e2b/requests.hpp"
#include "service/protocol/messages.hpp"
#include "tests/fuzz/targets.hpp"

namespace postern::fuzz {
namespace {

template <typename Protocol>
Protocol decoded(std::string_view bytes) {
  auto message = decode<Protocol>({std::string(bytes)});
  const std::string again = encode(message).bytes;
  require(encode(decode<Protocol>({again})).bytes == again, "a message reads back as itself");
  return message;
}

template <typename Protocol>
void message(std::string_view bytes) {
  decoded<Protocol>(bytes);
}

void order(std::string_view bytes) {
  const auto received = decoded<Order>(bytes);
  if (const auto* start = std::get_if<StartRun>(&received.request)) {
    validate(start->job);
    validate(start->job.limits);
  }
}

void record(std::string_view bytes) {
  const auto record = decoded<Record>(bytes);
  const boost::json::object result = checked_result(record, {"a"});
  const std::string text = result_json(result, record).take_all();
  boost::system::error_code malformed;
  boost::json::parse(text, malformed, {}, {.max_depth = 300});
  require(!malformed, "a result is JSON, whatever the output");
  require(result.at("exitCode") != 0 || result.contains("evidence"), "no success is without evidence");
}

void call(std::string_view bytes) {
  const Job job = bytes.starts_with(' ') ? parse_service_request(bytes) : parse_run_request(bytes);
  const std::string sent = encode(job).bytes;
  try {
    validate(decoded<Job>(sent));
  } catch (const Error&) {
    require(false, "the supervisor takes what the worker has understood");
  }
}

void session(std::string_view bytes) {
  const boost::json::value body = parse_json(bytes.substr(std::min<size_t>(bytes.size(), 1)));
  if (bytes.starts_with('s')) validate(decoded<StartSession>(encode(read_session_request(body)).bytes).description);
  if (bytes.starts_with('c')) decoded<ChangeSession>(encode(read_session_change("a", body)).bytes);
  if (bytes.starts_with('a')) read_run_control(body);
  if (bytes.starts_with('q')) parse_query(text_at(body, ""));
  if (bytes.starts_with('p')) validate(e2b::read_new_process("a", body));
  if (!bytes.starts_with('e')) return;
  const StartSession start = e2b::read_new_sandbox(body, false);
  const auto allows = [](const std::string& rule) { return !rule.starts_with('!'); };
  require(!value_at(body, "/network/allowOut").is_null() || value_at(body, "/allow_internet_access") == true ||
              (!start.adds_ceiling && std::ranges::none_of(start.description.allow, allows)),
          "nothing is allowed unasked");
}

std::string parts_of(std::string_view form, size_t piece_bytes) {
  using Kind = e2b::MultipartReader::Step::Kind;
  e2b::MultipartReader reader{"multipart/form-data; boundary=b"};
  for (std::string parts;;) {
    const e2b::MultipartReader::Step step = reader.next();
    parts += step.kind == Kind::part_begins || step.kind == Kind::part_ends ? '<' + step.text + '>' : step.text;
    if (step.kind == Kind::done) return parts;
    if (step.kind != Kind::needs_more) continue;
    if (form.empty()) throw Error("it ends early");
    reader.add(form.substr(0, piece_bytes));
    form.remove_prefix(std::min(piece_bytes, form.size()));
  }
}

void form(std::string_view bytes) {
  const std::string whole = parts_of(bytes, SIZE_MAX);
  require(parts_of(bytes, 1) == whole && parts_of(bytes, 7) == whole, "a form reads the same in any pieces");
}

void path(std::string_view bytes) {
  const std::string found = workspace_path(bytes, "path");
  require(!found.starts_with('/') && ('/' + found + '/').find("/../") == std::string::npos &&
              found.find('\0') == std::string::npos,
          "a path stays in the workspace");
}

void container(std::string_view bytes) {
  std::pair<Channel, Channel> ends = Channel::make_pair();
  auto [near, far] = make_socket_pair();
  require(write_all(far.get(), bytes), "the input fits a socket");
  ::shutdown(far.get(), SHUT_WR);
  Multiplexer outside{Multiplexer::Side::outside, {duplicate(near.get()), std::move(near)}, std::move(ends.first)};
  outside.answer_calls_with([] { return make_socket_pair().first; });
  outside.run();
}

void yaml(std::string_view bytes) {
  const boost::json::value pod = parse_yaml(std::string(bytes), "pod");
  find_unsafe_setting(pod);
  limits_of(pod, true);
  describe_pod_problem(pod);
}

std::string sample_result() {
  RunResult result{"a", Outcome::exited};
  result.exit_code = 0;
  result.evidence.emplace().runtime = "bwrap";
  return std::string(trim(to_json(result)));
}

void envelope(std::string_view bytes) {
  static const std::vector<PublicKey> keys = PublicKey::parse_all(PrivateKey::generate().public_pem(), "key");
  require(!Envelope::parse(bytes, "file").is_signed_by(keys), "no envelope is signed by a key that is new");
}

void attested_log(std::string_view bytes) {
  for (const char* format : {"json", "squid"}) {
    const boost::json::value predicate{{"runId", "a"},
                                       {"startedOn", "2001-01-01T00:00:00.000Z"},
                                       {"finishedOn", "2002-01-01T00:00:00.000Z"},
                                       {"audit", {{"format", format}, {"lost", 1000}, {"sha256", sha256("")}}}};
    AuditCheck whole{predicate};
    AuditCheck split{predicate};
    whole.add_bytes(bytes);
    for (const char& byte : bytes) split.add_bytes({&byte, 1});
    whole.end_log();
    split.end_log();
    require(whole.problem() == split.problem() && whole.other_lines() == split.other_lines(),
            "a log reads the same in any pieces");
  }
}

}  // namespace

std::vector<Target> message_targets() {
  return {
      {"order",
       order,
       {encode(
            Order{
                "hash", false,
                StartRun{parse_service_request(
                    R"({"argv":["/sandbox/bin/true"],"port":8080,"allow":["a.test"],"env":{"A":"b"},"limits":{"cpus":0.5}})")}})
            .bytes}},
      {"record",
       record,
       {encode(Record{Capability::exec_argv, sample_result(), "out", "err", false, false, true}).bytes,
        encode(Record{Capability::browser_action, sample_result(), R"({"type":"text","ok":true})", "bad_cwd: x",
                      false, false, true})
            .bytes}},
      {"init-report",
       message<init::Report>,
       {encode<init::Report>(init::Exit{init::Ended{9}, "oom_kill 1"}).bytes,
        encode<init::Report>(init::Surveyed{true, true, {{"a", "b"}}, {{"/", {}}}}).bytes}},
      {"proxy-answer",
       message<control::FromProxy>,
       {encode<control::FromProxy>(
            control::ProxyAnswer{
                1, Traffic{{{std::get<postern::Target>(parse_target("a.test")), Reason::not_listed, 2}}}})
            .bytes}},
      {"call",
       call,
       {R"({"capability":"exec_argv","argv":["/sandbox/bin/true"],"id":"a","cwd":"b","stdin":"c","network":"proxy-only",)"
        R"("allow":["a.test"],"env":{"A":"b"},"limits":{"timeoutMs":1000,"cpus":0.5,"pids":9},"detach":true})",
        R"({"capability":"artifact_write","workspace":"w","path":"a/b","content":"YQ==","encoding":"base64"})",
        R"({"capability":"browser_action","actions":[{"type":"navigate","url":"http://a.test"},{"type":"wait","ms":1}]})",
        R"( {"argv":["/sandbox/bin/true"],"port":8080})"}},
      {"session",
       session,
       {R"(s{"network":"proxy-only","allow":["a.test"],"idleTimeoutMs":5,"env":{"A":"b"},"limits":{"timeoutMs":9}})",
        R"(c{"allow":["a.test"],"idleTimeoutMs":5,"limits":{"timeoutMs":9}})",
        R"(a{"event":"stdin","dataBase64":"YQ==","end":true})", R"(a{"event":"signal","signal":"SIGINT"})",
        R"(a{"event":"resize","columns":1,"rows":2})", R"(q"a=b+c%20&d")",
        R"(p{"process":{"cmd":"/bin/bash","args":["-l"],"envs":{"A":"b"},"cwd":"/"},"pty":{"size":{"cols":1}}})",
        R"(e{"timeout":5,"metadata":{"a":"b"},"network":{"allowOut":["a.test","::1/64"],"denyOut":["0.0.0.0/0"]}})"}},
      {"form",
       form,
       {"--b\r\nContent-Disposition: form-data; name=\"file\"; "
        "filename=\"a%22\"\r\n\r\nx\r\n--\r\n--b\r\n\r\n\r\n--b--\r\n"}},
      {"envelope", envelope, {R"({"payloadType":"a","payload":"YQ==","signatures":[{"keyid":"","sig":"-_8"}]})"}},
      {"attested_log",
       attested_log,
       {R"({"time":"2001-02-03T04:05:06.789Z","run":"\u0061"})"
        "\r\n{\"run\":\"a\"\n1000000000.123 1 ::1 TCP_MISS/200 1 GET http://a.test/ a HIER_NONE/- -"}},
      {"path", path, {"a/./b//c", "/workspace/a", "a/../b"}},
      {"container",
       container,
       {"M\1\0\0\0\x09\0\0\0\1\0\0\0ready"s +
        "D\1\0\0\0\2\0\0\0hiC\3\0\0\0\0\0\0\0E\1\0\0\0\0\0\0\0F\0\0\0\0\0\0\0\0"s}},
      {"yaml",
       yaml,
       {"spec:\n  containers:\n    - &a {name: b, resources: {limits: {cpu: 1, memory: \"1Gi\"}}}\n    - *a\n  c: "
        "[1.5, null]\n"}},
  };
}

}  // namespace postern::fuzz
