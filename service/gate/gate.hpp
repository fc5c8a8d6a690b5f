#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runner/programs/host.hpp"

namespace postern {

// Something that the host must be able to do, as it was tried.
struct Primitive {
  std::string name;
  bool works = false;
  std::string detail;  // What was seen, or the cause.
  std::string fix;     // If it does not work.
  Hashes hashes{};     // What only a container can show: its images, template and runtime.
};

// Each list holds reasons for NO_GO. The verdict is GO when all are empty.
struct GateVerdict {
  Profile profile;
  Hashes hashes;
  std::vector<Primitive> primitives{};
  std::vector<std::string> host{};
  std::vector<std::string> cosign{};
  std::vector<std::string> cutover{};

  std::vector<std::string> no_go_reasons() const;
};

// The body of /health.
std::string to_json(const GateVerdict& verdict);

// Says whether hostile code may be run here. Any thread may call it.
class Gate {
 public:
  explicit Gate(const HostSettings& host);

  void set_primitives(std::vector<Primitive> primitives);
  void set_problem(const std::string& subject, const std::string& problem);  // Empty once it is fixed.

  // It looks at the programs and the gate's folder each time, so no answer is stale.
  GateVerdict judge(const std::optional<std::string>& workers_hash) const;

 private:
  const HostSettings& host_;
  std::string program_;
  mutable std::mutex mutex_;
  std::vector<Primitive> primitives_;
  std::map<std::string, std::string> problems_;
};

}  // namespace postern
