#include "runner/launcher.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {

std::unique_ptr<Sandbox> Launcher::launch(const RunSpec& spec) {
  validate(spec);
  return refusing_as(unavailable_code(spec.network), [&] { return build(spec); });
}

void refuse_learning_in(Profile profile, const RunSpec& spec) {
  if (profile == Profile::production && spec.learning_allows_public_hosts)
    throw Refusal("bad_request", "--learn is for the dev profile only");
}

void refuse_degraded_in(Profile profile, const std::vector<std::string>& lacking, std::string_view advice) {
  if (profile == Profile::production && !lacking.empty())
    throw Refusal("production_unavailable", join(lacking, "; ").append(advice));
}

}  // namespace postern
