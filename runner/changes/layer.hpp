#pragma once

#include <sys/stat.h>

#include <map>
#include <string>
#include <vector>

#include "base/fd.hpp"

// Reading a copy-on-write layer. A workload has written all that is in it, so no link is ever followed. The caller
// must have namespace privilege, with which it can read its own files whatever their modes.

namespace postern {

// How the name of a file begins while apply writes it.
inline constexpr std::string_view draft_prefix = ".postern-apply-";

// What a path is on one side.
struct Entry {
  mode_t mode = 0;  // Zero if there is nothing.
  off_t size = 0;
  ino_t inode = 0;
  int64_t changed = 0;  // In nanoseconds since 1970.

  explicit operator bool() const { return mode != 0; }
  bool is_folder() const { return S_ISDIR(mode); }
  bool has_content() const { return S_ISREG(mode) || S_ISLNK(mode); }
  bool operator==(const Entry&) const = default;
};

// A path that the layer has, or has removed.
struct Touched {
  std::string path;
  Entry host;
  Entry review;
  bool is_mount_point = false;  // On the host, so the workload has not seen what is there.
  bool hides_host = false;      // The review shows nothing of what the host has in this folder.
  int64_t host_modified = 0;    // Of a folder. Unlike `host.changed`, a rename leaves it alone.
};

// How a folder that the layer has touched relates to git.
enum class GitFolder {
  on_host,    // It is a repository there.
  created,    // The review has made it, as one.
  disguised,  // The host has it as a plain folder, and with the review's changes it would look like a repository.
};

// How a layer marks a removal: as the kernel does, or as in changes that a container has sent.
enum class Removals { whiteouts, pipes };

inline constexpr const char* opaque_attribute = "user.overlay.opaque";

// The host's folder and the layer's upper one.
struct ReviewLayer {
  static constexpr size_t max_paths = 5'000'000;

  ReviewLayer(std::string host_folder, const std::string& layer_folder, Removals removals = Removals::whiteouts);

  std::string folder;
  Fd host;
  Fd upper;
  std::vector<Touched> touched;  // A folder comes before what is in it.
  std::map<std::string, GitFolder> git_folders;
};

// `side` is the layer's `host` or `upper`. The content of a file, or the target of a link. Throws past `limit`.
std::string read_content(const Fd& side, const std::string& path, const Entry& entry, size_t limit);

// The folder `name` of `lower`, unless there is none or the layer's folder of that name, `upper`, hides it. Either
// descriptor may be empty.
Fd open_beneath_layer(const Fd& lower, const std::string& name, const Fd& upper);

// For two files, or two links.
bool has_same_content(const ReviewLayer& layer, const Touched& touched);

// Whether git, on a filesystem that ignores case, could take this name for its own.
bool is_dot_git(std::string_view name);

}  // namespace postern
