#include "service/gate/decision.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "service/gate/signers.hpp"

namespace postern {
namespace {

constexpr std::string_view decision_purpose = "postern decision 1";

std::string read_record(const std::string& path) {
  std::string text = read_gate_file(path);
  const auto approves = [](std::string_view line) { return equal_ignoring_case(trim(line), approving_line); };
  if (std::ranges::none_of(split(text, "\n"), approves))
    throw Error(fmt::format("{} lacks the line \"{}\"", path, approving_line));
  return text;
}

}  // namespace

std::string approve_decision(const std::string& record_path, const PrivateKey& key) {
  return signature_file(key, decision_purpose, read_record(record_path));
}

std::vector<std::string> decision_problems(const std::string& gate_folder) {
  const std::string path = gate_folder + "/decision.md";
  if (!exists(path)) return {"there is no decision record at " + path};
  const std::string record = read_record(path);
  const std::vector<std::string> signatures = gate_files(gate_folder + "/signatures", ".sig");
  const auto has_signed = [&](const PublicKey& key) {
    return std::ranges::any_of(signatures, [&](const std::string& signature) {
      return is_signed_by(key, decision_purpose, record, signature);
    });
  };

  // Neither several keys of one approver, nor one key under several names, count twice.
  std::vector<PublicKey> counted;
  size_t approvals = 0;
  for (const std::string& file : gate_files(gate_folder + "/approvers", ".pub")) {
    const std::vector<PublicKey> keys = PublicKey::parse_all(read_gate_file(file), file);
    if (std::ranges::find_first_of(keys, counted) != keys.end() || std::ranges::none_of(keys, has_signed)) continue;
    counted.insert(counted.end(), keys.begin(), keys.end());
    ++approvals;
  }
  if (approvals >= 2) return {};
  return {
      fmt::format("{} of the two different approvers that it takes have signed {} as it is now", approvals, path)};
}

}  // namespace postern
