#include "service/gate/gate.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"
#include "base/failure_text.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "service/gate/artifacts.hpp"
#include "service/gate/decision.hpp"

namespace postern {
namespace {

namespace json = boost::json;

json::object describe(const std::vector<std::string>& problems) {
  json::array reasons;
  for (const std::string& problem : problems) reasons.emplace_back(printable(problem, 2000));
  return {{"status", problems.empty() ? "GO" : "NO_GO"}, {"reasons", reasons}};
}

template <typename Find>
std::vector<std::string> problems_from(const Find& find) {
  try {
    return find();
  } catch (const std::exception& error) {
    return {failure_text(error)};
  }
}

}  // namespace

std::vector<std::string> GateVerdict::no_go_reasons() const {
  std::vector<std::string> reasons;
  if (profile != Profile::production) reasons.emplace_back("profile: the supervisor has the dev profile");
  for (const std::string& problem : host) reasons.push_back("hostPrimitives: " + problem);
  for (const std::string& problem : cosign) reasons.push_back("adrCosign: " + problem);
  for (const std::string& problem : cutover) reasons.push_back("productionCutoverGate: " + problem);
  return reasons;
}

std::string to_json(const GateVerdict& verdict) {
  json::object host = describe(verdict.host);
  json::object& primitives = host["primitives"].emplace_object();
  for (const Primitive& primitive : verdict.primitives) {
    json::object& entry = primitives[primitive.name].emplace_object() = {
        {"status", primitive.works ? "GO" : "NO_GO"}, {"detail", primitive.detail}};
    if (!primitive.works) entry["fix"] = primitive.fix;
  }
  json::object& hashes = host["hashes"].emplace_object();
  for (const auto& [name, hash] : verdict.hashes) hashes[name] = hash;
  json::object all = describe(verdict.no_go_reasons());
  return json::serialize(
      json::object{{"status", all["status"]},
                   {"productionReady", all["status"] == "GO"},
                   {"noGoReasons", all["reasons"]},
                   {"profile", token(verdict.profile)},
                   {"checks", json::object{{"hostPrimitives", host},
                                           {"adrCosign", describe(verdict.cosign)},
                                           {"productionCutoverGate", describe(verdict.cutover)}}}});
}

Gate::Gate(const HostSettings& host) : host_(host), program_(real_path("/proc/self/exe")) {}

void Gate::set_primitives(std::vector<Primitive> primitives) {
  const std::lock_guard lock{mutex_};
  primitives_ = std::move(primitives);
}

void Gate::set_problem(const std::string& subject, const std::string& problem) {
  const std::lock_guard lock{mutex_};
  problems_[subject] = problem;
}

GateVerdict Gate::judge(const std::optional<std::string>& workers_hash) const {
  GateVerdict verdict{host_.resources.profile, hashes_in_use(host_)};
  {
    const std::lock_guard lock{mutex_};
    verdict.primitives = primitives_;
    for (const auto& [subject, problem] : problems_) {
      if (!problem.empty()) verdict.host.push_back(join({subject, problem}, ": "));
    }
  }
  if (verdict.primitives.empty()) verdict.host.emplace_back("the first probes have not finished");
  for (const Primitive& primitive : verdict.primitives) {
    verdict.hashes.insert(primitive.hashes.begin(), primitive.hashes.end());
    if (!primitive.works) verdict.host.push_back(primitive.name + ": " + primitive.detail);
  }
  verdict.cosign = problems_from([&] { return decision_problems(host_.gate_folder); });
  verdict.cutover = problems_from([&] {
    std::vector<std::string> problems = artifact_problems(host_.gate_folder, verdict.hashes);
    const std::string& running = verdict.hashes.at("postern");
    if (sha256_of_file(program_) != running)
      problems.push_back(program_ + " has changed since the supervisor started");
    if (workers_hash.value_or(running) != running)
      problems.emplace_back("the worker is another build than the supervisor");
    return problems;
  });
  return verdict;
}

}  // namespace postern
