#include "tests/fuzz/targets.hpp"

#include "base/error.hpp"

namespace postern::fuzz {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& some :
       {policy_targets(), wire_targets(), inspection_targets(), message_targets(), log_targets()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("it does not hold that ") + what);
}

void run_target(const Target& target, std::string_view bytes) {
  try {
    target.run(bytes);
  } catch (const Error&) {
    // Refused.
  }
}

}  // namespace postern::fuzz
