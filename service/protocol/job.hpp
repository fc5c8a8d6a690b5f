#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "runner/spec/result.hpp"
#include "runner/spec/spec.hpp"
#include "service/preview/service.hpp"

namespace postern {

// What a job does. The first four are the API's, and the others serve the file routes, and `file` E2B's. Stored
// records hold these names.
enum class Capability {
  exec_argv,
  artifact_write,
  artifact_read,
  browser_action,
  service,
  put,
  unpack,
  get,
  remove,
  file
};
constexpr Capability last_enumerator(Capability /*any*/) { return Capability::file; }
std::string token(Capability capability);
Capability parse_capability(std::string_view token);  // Throws if there is none of that name.

constexpr bool starts_program(Capability capability) {
  return capability == Capability::exec_argv || capability == Capability::service;
}
constexpr bool moves_files(Capability capability) { return capability >= Capability::put; }

// A caller's request, as the worker has understood it.
struct Job {
  static constexpr size_t max_rules = 1000;
  static constexpr size_t max_label_bytes = 65536;
  static constexpr std::chrono::milliseconds max_time{int64_t{1} << 40};  // Adding it to the clock cannot overflow.

  enum class Delivery {
    captured,         // The result holds the output.
    detached,         // The same, but it is fetched later.
    streamed_output,  // The worker is handed the output and the errors.
    streamed_input,   // The worker is handed the input.
    followed,         // It is handed the output and the errors, but the run goes on without it.
  };

  std::string id;
  bool id_is_callers = false;
  Capability capability = Capability::exec_argv;
  std::vector<std::string> arguments{};
  std::string workspace{};
  NetworkMode network = NetworkMode::off;
  std::vector<std::string> allow{};
  std::map<std::string, std::string> environment{};
  Limits limits{};
  std::string input{};
  Delivery delivery = Delivery::captured;
  ServiceSpec service{};
  std::vector<std::string> warnings{};  // For the result.
  std::vector<Credential> credentials{};

  std::string session{};  // In whose sandbox it runs. Empty for one of its own.
  std::optional<winsize> terminal{};
  bool opens_input = false;  // More may be sent after `input`.
  std::string label{};       // The worker's, which it gets back in a list.
  // It may start in any folder, and lasts until its output is closed. What it leaves behind then goes on.
  bool leaves_descendants = false;
  std::vector<std::string> secret_names{};  // As in ProcessSpec.

  bool keeps_input_open() const {
    return opens_input || terminal || is_service();
  }  // Some servers end with theirs.
  bool is_service() const { return capability == Capability::service; }
};

constexpr Job::Delivery last_enumerator(Job::Delivery /*any*/) { return Job::Delivery::followed; }

// The supervisor does not rely on the worker's checks. This throws a Refusal if a count or a number is out of
// bounds.
void validate(const Job& job);

// The result as JSON, with the job's warnings.
std::string to_json(const RunResult& result, const Job& job);

Refusal session_ended(const std::string& id, std::string_view reason);

// A run that has ended.
struct Record {
  Capability capability = Capability::exec_argv;
  std::string result;  // JSON.
  std::string output{};
  std::string errors{};
  bool output_cut = false;
  bool errors_cut = false;
  bool has_output = false;  // Not if it was streamed, or is no longer kept.

  // The output may hold secrets. The verdict that a helper gave in it stays.
  Record without_output() const;
};

}  // namespace postern
