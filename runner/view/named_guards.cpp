#include "runner/view/named_guards.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {

void pin_folders_above(View::Mount& share, const std::string& path) {
  for (std::string above = parent_of(path); share.writable && above != "."; above = parent_of(above))
    share.immovable.insert(above);
}

void guard_hidden_paths(View::Mount& share, const SandboxSpec& spec) {
  for (const std::string& path : spec.immovable) {
    if (!share.writable || path == share.source || !is_within(path, share.source)) continue;
    share.immovable.insert(path_within(path, share.source));
    pin_folders_above(share, path_within(path, share.source));
  }
  for (const HiddenPath& hidden : spec.hidden) {
    if (is_within(share.source, hidden.path))
      throw Error(quote(share.source) + " cannot be shared, since " + quote(hidden.path) + " is hidden");
    if (!is_within(hidden.path, share.source)) continue;
    const std::string path = path_within(hidden.path, share.source);
    const auto covers_it = [&](const Guard& guard) {
      return guard.kind == Guard::Kind::hidden && is_within(path, guard.path);
    };
    if (std::ranges::any_of(share.guards, covers_it)) continue;
    std::erase_if(share.guards, [&](const Guard& guard) { return is_within(guard.path, path); });
    std::erase_if(share.repositories, [&](const std::string& repository) { return is_within(repository, path); });
    share.guards.push_back({Guard::Kind::hidden, path, Guard::Subject::hidden_path, hidden.stand_ins});
    pin_folders_above(share, path);
  }
}

}  // namespace postern
