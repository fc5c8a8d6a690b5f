#pragma once

#include <string>

#include "runner/container/common/engine.hpp"
#include "runner/container/common/engine_api.hpp"

namespace postern {

// The Docker engine at DOCKER_HOST, or of Docker's current context, which must be a Unix socket.
class DockerApi final : public ContainerEngine {
 public:
  // Throws a Refusal, `runtime_unavailable`, unless it answers.
  DockerApi();

  // The answer's JSON. Null for a 404 if `may_be_absent`. Any other failure throws, in the engine's words.
  boost::json::value call(HttpRequest request, bool may_be_absent = false) const;

  // A container's standard input and output.
  Attachment attach(const std::string& name) const;

  ExitCause exit_cause_of(const std::string& name) override;
  void remove(const std::string& name, bool may_be_running) override;

 private:
  HttpCall send(HttpRequest request) const;

  std::string socket_;
  std::string version_;  // "/v1.41"
};

}  // namespace postern
