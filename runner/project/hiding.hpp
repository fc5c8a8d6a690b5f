#pragma once

#include <string>
#include <vector>

#include "runner/spec/spec.hpp"

namespace postern {

inline constexpr size_t max_hidden_paths = 2000;

// The paths, relative to `folder`, that these patterns match. Nothing within a .git folder or within a match is
// looked at. A closed folder that could hold a match counts as one, since a workload could open it again.
std::vector<std::string> find_matches(const std::string& folder, const std::vector<std::string>& patterns,
                                      FolderListings* listings = nullptr);

// Hides what the patterns match in the workspace and in each share, under all its names: also where a link leads,
// and every hard link. With a `listings_file`, the next call lists only the folders that have changed.
void hide_matches(SandboxSpec& spec, const std::vector<std::string>& patterns,
                  const std::string& listings_file = {});

// Keeps a file of Postern's own, such as a key, from the workload under all its names. Throws if it lies where
// every sandbox sees it.
void hide_own_file(SandboxSpec& spec, const std::string& path);

// The real paths of the workspace and of the shares.
std::vector<std::string> shared_paths(const SandboxSpec& spec);

bool is_within_any(const std::string& path, const std::vector<std::string>& folders);

}  // namespace postern
