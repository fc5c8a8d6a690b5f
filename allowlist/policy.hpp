#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "allowlist/allowlist.hpp"
#include "allowlist/request_verdict.hpp"
#include "deny/tiers.hpp"

namespace postern {

// A target that the allowlist lets through. Resolving takes nothing else, so a name that is not listed
// is never looked up.
class Admitted {
 public:
  const Target& target() const { return target_; }

 private:
  friend struct Policy;
  Admitted(Target target, bool only_learned) : target_(std::move(target)), only_learned_(only_learned) {}

  Target target_;
  bool only_learned_;
};

struct Decision {
  Verdict verdict;
  std::optional<Admitted> admitted{};  // Set exactly when the verdict allows.
  bool needs_inspection = false;       // Each request to the target must be read, and decided by itself.
  std::string_view problem{};          // These two are as in RequestVerdict.
  std::string ref{};
};

struct VettedAnswers {
  std::vector<Vetted> usable;
  // If none is usable: why, and the answer that this is about.
  Verdict refusal;
  std::optional<Address> refused;
  std::string_view problem{};
};

// What a slow list has said of a target, so that it is asked only once, and away from the I/O thread.
struct KnownVerdict {
  std::shared_ptr<const Allowlist> list;
  Target target;
  Verdict verdict;
};

// All that decides where one client may go. It is a view, made for a moment: it owns nothing.
struct Policy {
  const Tiers& tiers;
  // An exception in any list beats the allows of all. A null list is a broken one, and refuses everything.
  std::vector<const Allowlist*> lists;
  bool learning_allows_public_hosts = false;
  // If set, this must allow a target too.
  std::optional<const Allowlist*> ceiling{};
  std::span<const KnownVerdict> known{};
  const Allowlist* credential_hosts = nullptr;  // These need inspection whatever the rules are.

  // The first step, without DNS. An address is vetted here as well. Without `request`, a target is allowed if any
  // request to it could be.
  [[nodiscard]] Decision decide(const Target& target, const RequestSummary* request = nullptr) const;

  // The second step, on what the name resolved to. Denied answers are dropped. Without `request`, so is an
  // answer that an exception about requests covers, since that could not be enforced.
  [[nodiscard]] VettedAnswers vet(const Admitted& admitted, std::span<const Address> answers,
                                  const RequestSummary* request = nullptr) const;

  // A target that did not parse is bad_target, or ssrf_floor if it is such an address in disguise.
  [[nodiscard]] Verdict refuse(const BadTarget& bad) const;
};

// Adds one --allow-private value: "all", a range, an address or a name (also as .name or *.name).
void add_private_access(Tiers& tiers, std::string_view what);

// The location in the verdict on what only --learn has allowed.
inline constexpr std::string_view allowed_by_learning = "--learn";

// What would turn this refusal into an allow, such as "--allow example.com". Empty if no flag does.
// `rule` is the one for the refused request, if the refusal is of a request.
std::string flag_that_allows(const Target& target, Reason reason, const std::string& rule = {});

// What to know before one takes that advice, starting with "; ". Empty for most hosts.
std::string caveat_of_allowing(const Target& target);

}  // namespace postern
