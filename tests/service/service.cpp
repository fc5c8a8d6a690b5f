#include "tests/service/service.hpp"

#include <csignal>

namespace postern::test {
namespace {

constexpr const char* conformance_check = R"(
import json, jsonschema, pathlib, re, sys
file = pathlib.Path(sys.argv[1])
document = json.loads(file.read_text())
resolver = jsonschema.RefResolver(file.as_uri(), document)
for method, path, status, body in map(json.loads, sys.stdin):
    routes = [r for r in document["paths"] if re.fullmatch(re.sub("{(id|name)}", "[^/]*", r).replace("{path}", ".*"), path)]
    operation = document["paths"][routes[0]].get(method.lower()) if routes else None
    response = operation["responses"][str(status)] if operation else {"$ref": "#/components/responses/Error"}
    content = (resolver.resolve(response["$ref"])[1] if "$ref" in response else response)["content"]
    if "application/json" not in content:
        for line in body.splitlines():
            jsonschema.Draft202012Validator(content["application/x-ndjson"]["schema"], resolver=resolver).validate(json.loads(line))
    elif body.startswith("{") or "application/octet-stream" not in content:
        jsonschema.Draft202012Validator(content["application/json"]["schema"], resolver=resolver).validate(json.loads(body))
)";

}  // namespace

Service::Service(Strings flags) : flags_(std::move(flags)) {
  start_worker();
  REQUIRE(shell("mkdir programs; ln -s /bin/sh programs; cp /usr/bin/python3 programs", folder_.path()).status ==
          0);
  start_supervisor();
}

Service::~Service() {
  supervisor_->process().signal(SIGTERM);
  CHECK(error_of([&] {
          const Ran stopped = supervisor_->finish();
          CHECK_MESSAGE(stopped.status == 0, stopped.err);
          Running python{{"python3", "-W", "ignore", "-c", conformance_check, conf_file("openapi.json")}};
          python.type(seen_);
          CHECK(python.finish().err == "");
        }) == "");
}

void Service::start_worker() {
  worker_.emplace(Strings{postern_program(), "worker", "--socket", folder_ / "socket", "--listen", "127.0.0.1:0"},
                  Strings{"SANDBOX_WORKER_TOKEN=" + test_token});
  endpoint_ = announced_endpoint(*worker_, "listening on ");
}

void Service::start_supervisor() {
  const bool names_profile = !flags_.empty() && flags_[0] == "--profile";
  supervisor_.emplace(Strings{postern_program(), "supervisor", "--socket", folder_ / "socket", "--state",
                              folder_ / "state", "--gate", folder_ / "gate", "--executables",
                              folder_ / "programs"} +
                      flags_ + (names_profile ? Strings{} : Strings{"--profile", "dev"}));
  supervisor_->await_err("listening on");
}

Service::Response Service::call(const std::string& method, const std::string& path, const std::string& body) {
  Response response = smoke::WorkerClient{"http://" + endpoint_.text(), test_token}.request(method, path, body);
  seen_ += '[' +
           join({json_string(method), json_string(path.substr(0, path.find('?'))), std::to_string(response.status),
                 json_string(response.body)},
                ",") +
           "]\n";
  return response;
}

std::string Service::run(const std::string& fields) {
  const Response response = call("POST", "/v1/runs", '{' + fields + '}');
  REQUIRE_MESSAGE(response.status == 200, response.body);
  return response.body;
}

std::string Service::open_session(const std::string& fields) {
  const Response response = call("POST", "/v1/sessions", '{' + fields + '}');
  REQUIRE_MESSAGE(response.status == 200, response.body);
  return field(response.body, "/id");
}

std::string Service::detach(const std::string& fields) {
  const Response response = call("POST", "/v1/runs", '{' + fields + R"(, "detach": true})");
  REQUIRE_MESSAGE(response.status == 202, response.body);
  return field(response.body, "/runId");
}

std::string Service::output_of(const std::string& id, const std::string& query) {
  std::string text;
  for (const std::string& line : lines_of(call("GET", "/v1/runs/" + id + "/output" + query).body))
    text += field(line, "/event").starts_with("std") ? field(line, "/data") : "";
  return text;
}

std::string Service::refusal(const std::string& fields) {
  const Response response = call("POST", "/v1/runs", '{' + fields + '}');
  return std::to_string(response.status) + ' ' + field(response.body, "/error/code") + ": " +
         field(response.body, "/error/message");
}

std::string Service::state_of(const std::string& id) {
  const std::string body = call("GET", "/v1/runs/" + id).body;
  return field(body, field(body, "/state") == "finished" ? "/outcome" : "/state");
}

Peer Service::send(const std::string& request_line, const std::string& rest) const {
  Peer client = connect_from("127.0.0.1", endpoint_);
  client.send(request_line + " HTTP/1.1\r\nHost: worker\r\nAuthorization: Bearer " + test_token + "\r\n" + rest);
  return client;
}

Peer Service::post(const std::string& fields) const {
  return send("POST /v1/runs", "Content-Length: " + std::to_string(fields.size() + 2) + "\r\n\r\n{" + fields + '}');
}

Ran Service::with_curl(const std::string& script) const {
  return shell("set -o pipefail; api() { curl -sS --fail-with-body -H 'Authorization: Bearer " + test_token +
                   "' \"http://" + endpoint_.text() + "$1\" \"${@:2}\"; }\n" + script,
               folder_.path());
}

std::string script(const std::string& text) {
  return R"("capability": "exec_argv", "argv": ["/sandbox/bin/sh", "-c", )" + json_string(text) + ']';
}

}  // namespace postern::test
