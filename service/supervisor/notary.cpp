#include "service/supervisor/notary.hpp"

namespace postern {

namespace json = boost::json;

void Notary::begin(RunSpec& spec) {
  if (!settings_.attest_key) return;
  spec.attestation = std::make_shared<Attestation>(spec, settings_.proxy);
  spec.attestation->note_sandbox(spec.sandbox);
  spec.attestation->note_rules(spec.allow);
  const std::lock_guard lock{mutex_};
  spec.attestation->note("ceiling", ceiling_);
  // A Pod keeps the ceiling that it has started under.
  if (runtime_of(settings_.host) == RuntimeKind::kubernetes) return;
  std::erase_if(open_, [](const std::weak_ptr<Attestation>& each) { return each.expired(); });
  open_.push_back(spec.attestation);
  if (next_ceiling_) tell_of_next_ceiling(*spec.attestation);
}

std::string Notary::sign(const RunSpec& spec, const RunResult& result) const {
  try {
    return spec.attestation ? spec.attestation->sign(result, settings_.attest_key.value()) : "";
  } catch (const Error&) {
    return {};  // The result must not be lost for it.
  }
}

// The ceiling is the operator's, so a caller learns only its digest.
void Notary::begin_ceiling_change(const Allowlist* ceiling) {
  if (!settings_.attest_key) return;
  json::value next = ceiling != nullptr ? describe_rules(ceiling->rules(), false) : json::value();
  const std::lock_guard lock{mutex_};
  if (next == ceiling_) return;
  next_ceiling_ = std::move(next);
  for (const std::weak_ptr<Attestation>& each : open_) {
    if (const auto attestation = each.lock()) tell_of_next_ceiling(*attestation);
  }
}

void Notary::tell_of_next_ceiling(Attestation& attestation) {
  unconfirmed_.push_back(attestation.begin_change({{"kind", "ceiling"}, {"ceiling", next_ceiling_.value()}}));
}

void Notary::confirm_ceiling_change() {
  const std::lock_guard lock{mutex_};
  if (next_ceiling_) ceiling_ = *std::exchange(next_ceiling_, std::nullopt);
  for (const Attestation::Confirm& confirm : std::exchange(unconfirmed_, {})) confirm();
}

void note_previews(Attestation& attestation, const std::vector<uint16_t>& ports) {
  json::array published;
  for (const uint16_t port : ports) published.push_back(json::object{{"inside", port}, {"host", nullptr}});
  attestation.note("publishedPorts", std::move(published));
}

std::string with_attestation(std::string object, const std::string& envelope) {
  return envelope.empty() ? object : object.insert(object.rfind('}'), R"(,"attestation":)" + envelope);
}

}  // namespace postern
