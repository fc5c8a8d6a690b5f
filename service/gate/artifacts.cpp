#include "service/gate/artifacts.hpp"

#include <fmt/format.h>

#include <boost/json/parse.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "service/gate/signers.hpp"

namespace postern {
namespace {

namespace json = boost::json;

constexpr std::string_view artifact_purpose = "postern artifact 1";

bool is_sealed(const std::string& gate_folder, const std::string& path, const std::string& text) {
  for (const std::string& file :
       exists(path + ".sig") ? gate_files(gate_folder + "/recorders", ".pub") : std::vector<std::string>{}) {
    for (const PublicKey& key : PublicKey::parse_all(read_gate_file(file), file)) {
      if (is_signed_by(key, artifact_purpose, text, path + ".sig")) return true;
    }
  }
  return false;
}

std::string problem_with(const std::string& gate_folder, const std::string& group, const Hashes& hashes) {
  const std::string path = artifact_path(gate_folder, group, hashes);
  if (!exists(path)) {
    return fmt::format(
        "no {0} artifact is recorded for these programs; run `postern smoke {0} --profile production --record`{1}",
        group, is_of_image(hashes) ? " with the supervisor's runtime, image and template" : "");
  }
  const std::string text = read_gate_file(path);
  if (!is_sealed(gate_folder, path, text)) return path + " has been edited, or no known recorder signed it";

  const json::value artifact = json::parse(text);
  json::object expected;
  for (const auto& [name, hash] : hashes) expected[name] = hash;
  if (artifact.at("hashes") != expected) return path + " is of other programs";
  const json::array& checks = artifact.at("checks").as_array();
  for (const json::value& check : checks) {
    if (check.at("group") != group.c_str()) return path + " is of another group";
    if (check.at("status") != "passed")
      return fmt::format("{}: the check {} was not passed", path, std::string_view{check.at("id").as_string()});
  }
  if (checks.empty() || artifact.at("status") != "GO" || artifact.at("profile") != "production") {
    return path + " is marked NO_GO: it is not from an eligible host in the production profile";
  }
  return {};
}

}  // namespace

std::string artifact_path(const std::string& gate_folder, const std::string& group, const Hashes& hashes) {
  std::string all;
  for (const auto& [name, hash] : hashes) all += fmt::format("{} {}\n", name, hash);
  return fmt::format("{}/artifacts/{}-{}.json", gate_folder, group, sha256(all).substr(0, 16));
}

std::string seal_artifact(const std::string& gate_folder, const std::string& artifact) {
  const std::string path = gate_folder + "/recorder.key";
  if (!exists(path)) {
    const PrivateKey key = PrivateKey::generate();
    make_folder(gate_folder + "/recorders", 0755);
    create_file(fmt::format("{}/recorders/{}.pub", gate_folder, random_id()), key.public_pem(), 0644);
    create_file(path, key.private_pem(), 0600);
  }
  return signature_file(PrivateKey::parse(read_gate_file(path), path), artifact_purpose, artifact);
}

std::vector<std::string> artifact_problems(const std::string& gate_folder, const Hashes& hashes) {
  std::vector<std::string> problems;
  std::vector<std::string> groups{"hostile", "worker"};
  if (is_of_image(hashes)) groups.emplace_back("egress");  // Its fence is not of our making.
  for (const std::string& group : groups) {
    if (std::string problem = problem_with(gate_folder, group, hashes); !problem.empty())
      problems.push_back(std::move(problem));
  }
  return problems;
}

}  // namespace postern
