#include "runner/attest/envelope.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parse.hpp>

#include "allowlist/base64.hpp"
#include "base/error.hpp"
#include "base/json.hpp"

namespace postern {
namespace {

constexpr std::string_view statement_type = "application/vnd.in-toto+json";
constexpr size_t max_signatures = 64;

// DSSE's "pre-authentication encoding", which is what gets signed.
std::string signed_bytes(std::string_view type, std::string_view payload) {
  return fmt::format("DSSEv1 {} {} {} {}", type.size(), type, payload.size(), payload);
}

std::string envelope_of(std::string_view payload, std::string_view signatures) {
  return fmt::format(R"({{"payloadType":"{}","payload":"{}","signatures":[{}]}})", statement_type,
                     to_base64(payload), signatures);
}

// DSSE lets a signer use either alphabet.
std::optional<std::string> decode(const boost::json::value& field) {
  if (!field.is_string()) return std::nullopt;
  const std::string_view text = field.get_string();
  std::optional<std::string> bytes = from_base64(text);
  if (bytes || text.find_first_of("-_") == std::string_view::npos) return bytes;
  return from_base64url(text.substr(0, text.find_last_not_of('=') + 1));
}

}  // namespace

// The key's id is left empty. Verifiers derive such ids in different ways, and pass over one that is not theirs.
std::string sign_envelope(std::string_view statement, const PrivateKey& key) {
  const std::string signature = key.sign(signed_bytes(statement_type, statement));
  return envelope_of(statement, fmt::format(R"({{"keyid":"","sig":"{}"}})", to_base64(signature)));
}

std::string unsigned_envelope() { return envelope_of("", ""); }

Envelope Envelope::parse(std::string_view text, const std::string& path) {
  const auto bad = [&](const std::string& cause) { return Error(path + " is not a DSSE envelope: " + cause); };
  boost::system::error_code error;
  const boost::json::value document = boost::json::parse(text, error);
  if (error) throw bad("it is not JSON");
  // A result of the worker's carries its envelope in a field.
  const boost::json::value& carried = value_at(document, "/attestation");
  const boost::json::value& root = carried.is_object() ? carried : document;

  if (!carried.is_object() && value_at(document, "/state").is_string())
    throw Error(
        path +
        " has no attestation; a run or session gets one when it ends, if the supervisor has an --attest-key");
  if (!value_at(root, "/payloadType").is_string() || !value_at(root, "/signatures").is_array())
    throw bad(R"(it needs "payloadType", "payload" and "signatures")");
  std::optional<std::string> payload = decode(value_at(root, "/payload"));
  if (!payload) throw bad("its payload is not Base64");
  Envelope envelope{text_at(root, "/payloadType"), std::move(*payload), {}};
  if (list_at(root, "/signatures").size() > max_signatures) throw bad("it has more than 64 signatures");
  for (const boost::json::value& entry : list_at(root, "/signatures")) {
    std::optional<std::string> signature = decode(value_at(entry, "/sig"));
    if (!signature) throw bad("a signature is not Base64");
    envelope.signatures.push_back(std::move(*signature));
  }
  return envelope;
}

bool Envelope::is_signed_by(const std::vector<PublicKey>& keys) const {
  const std::string message = signed_bytes(payload_type, payload);
  return std::ranges::any_of(signatures, [&](const std::string& signature) {
    return std::ranges::any_of(keys, [&](const PublicKey& key) { return key.verifies(message, signature); });
  });
}

bool Envelope::holds_statement() const { return payload_type == statement_type; }

}  // namespace postern
