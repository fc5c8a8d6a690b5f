#pragma once

#include <optional>

#include "selftest/smoke/worker_client.hpp"
#include "tests/support/wire.hpp"

namespace postern::test {

inline const std::string test_token = "a-token-for-the-tests";

// A supervisor with the dev profile, which offers sh and python3, and a worker in front of it. At the end,
// every response that call() has seen is held to conf/openapi.json.
class Service {
 public:
  using Response = smoke::WorkerClient::Response;

  explicit Service(Strings flags = {});
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  void start_supervisor();
  void start_worker();
  Running& supervisor() { return *supervisor_; }
  Running& worker() { return *worker_; }

  Response call(const std::string& method, const std::string& path, const std::string& body = {});

  // The result of POST /v1/runs, which must answer 200. `fields` is JSON without the braces.
  std::string run(const std::string& fields);

  // The id that POST /v1/sessions gives for those fields, and that of a detached run.
  std::string open_session(const std::string& fields = {});
  std::string detach(const std::string& fields);

  // All the `data` of a run's output so far.
  std::string output_of(const std::string& id, const std::string& query = {});

  // "STATUS CODE: MESSAGE"
  std::string refusal(const std::string& fields);
  std::string state_of(const std::string& id);

  Peer send(const std::string& request_line, const std::string& rest) const;
  Peer post(const std::string& fields) const;

  // A shell script in which `api PATH ARGUMENT...` is curl, with the token.
  Ran with_curl(const std::string& script) const;

  const TempFolder& folder() const { return folder_; }

 private:
  TempFolder folder_;
  Strings flags_;
  std::optional<Running> supervisor_;
  std::optional<Running> worker_;
  Endpoint endpoint_;
  std::string seen_;
};

// The fields of a request that runs `script` in sh.
std::string script(const std::string& text);

}  // namespace postern::test
